# Two replicas behind nginx, at http://127.0.0.1:8000.
name: gapweight

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 70s # The drain, the deadline, and a little more.
  logging:
    driver: local # It rotates its files, which the default does not.

x-replica: &replica
  <<: *confined
  build: .
  mem_limit: 6g
  environment:
    - GAPWEIGHT_API_KEY # Passed on only where it is set.
    - GAPWEIGHT_WORKERS

services:
  replica-1: *replica
  replica-2: *replica

  nginx:
    <<: *confined
    image: nginx:1.28-alpine
    user: "101:101"
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    ports: ["127.0.0.1:${GAPWEIGHT_PORT:-8000}:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: ["/tmp:size=1g,mode=1777"]
    depends_on: # nginx looks the replicas up once, so it restarts when Compose replaces one.
      replica-1: { condition: service_healthy, restart: true }
      replica-2: { condition: service_healthy, restart: true }
