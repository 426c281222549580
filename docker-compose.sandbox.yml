# Lets workers use the sandbox. Untested on a Docker engine: see docs/reference/deployment.md.
#   docker compose -f docker-compose.yml -f docker-compose.sandbox.yml up --detach --build
services:
  worker:
    security_opt:
      # Docker's own profiles refuse a user namespace, and mounts in one.
      - seccomp=unconfined
      - apparmor=unconfined
      # The kernel refuses a new /proc while parts of the container's are masked.
      - systempaths=unconfined
      - no-new-privileges=true
    cap_drop: [ALL]
