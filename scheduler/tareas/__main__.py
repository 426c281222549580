import sys

from tareas.cli import main

sys.exit(main())
