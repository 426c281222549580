"""What beat, workers, Flower and the web server share as processes: logs and start-up."""
