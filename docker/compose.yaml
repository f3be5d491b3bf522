# The gateway alone, on its embedded broker. See docs/deploying.md.
name: jmsgate

services:
  gateway:
    image: jmsgate
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      JMSGATE_CONFIG: /etc/jmsgate.toml
    configs:
      - source: gateway
        target: /etc/jmsgate.toml
    secrets: [token]
    ports: ["${PUBLISH:-127.0.0.1:8888}:8888"]
    volumes: ["data:/data"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

configs:
  gateway:
    file: jmsgate.toml

secrets:
  token:
    environment: JMSGATE_TOKEN

volumes:
  data:
