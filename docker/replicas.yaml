# Several servers behind one name. A device's URL leads to the replica that made it.
#
#   docker compose -f docker/replicas.yaml up --build --scale htpsim=2 --exit-code-from jobs
name: htpsim-replicas

x-container: &container
  image: htpsim
  pull_policy: never
  cap_drop: [ALL]
  stop_grace_period: 10s

services:
  htpsim:
    <<: *container
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [sh, -c, 'exec htpsim serve --public-url "http://$$(hostname -i | cut -d" " -f1):8750"']
    environment:
      HTPSIM_TOKEN: # The shell's, if it has one.
      HTPSIM_ALLOW_UNAUTHENTICATED: "1" # No port is published.
      HTPSIM_ALLOWED_HOSTS: htpsim

  jobs:
    <<: *container
    command: [python, /opt/examples/jobs.py, htpsim]
    environment:
      HTPSIM_TOKEN:
    healthcheck:
      disable: true
    depends_on:
      htpsim:
        condition: service_healthy
