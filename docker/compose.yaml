# A camera and a test harness, in containers of their own, on the same pages of one device.
# The harness runs two graphs and a skel on each frame.
#
#   docker compose -f docker/compose.yaml up --build --exit-code-from harness
name: htpsim

x-container: &container
  image: htpsim-with-skel
  pull_policy: never
  cap_drop: [ALL]
  stop_grace_period: 10s
  volumes: ["sockets:/run/htpsim"]

x-client: &client
  <<: *container
  environment:
    HTPSIM_SOCKET: /run/htpsim/htpsim.sock
  healthcheck:
    disable: true
  depends_on:
    htpsim:
      condition: service_healthy

services:
  htpsim:
    <<: *container
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: with-skel
    environment:
      HTPSIM_SOCKET: /run/htpsim/htpsim.sock
      HTPSIM_TOKEN: # The shell's, if it has one.
      HTPSIM_ALLOW_UNAUTHENTICATED: "1" # Only this network and the host's loopback reach it.
      HTPSIM_ALLOWED_HOSTS: htpsim
    ports: ["127.0.0.1:${HTPSIM_PORT:-8750}:8750"]

  camera:
    <<: *client
    command: [python, /opt/examples/camera.py, /run/htpsim/camera.sock]
    stop_signal: SIGINT

  harness:
    <<: *client
    command: [python, /opt/examples/harness.py, /run/htpsim/camera.sock]

volumes:
  sockets:
