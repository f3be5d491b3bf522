# Two gateways behind nginx, in front of three RabbitMQ nodes. See docs/deploying.md.
name: jmsgate-cluster

x-gateway: &gateway
  pull_policy: build
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    JMSGATE_CONFIG: /etc/jmsgate.toml
    JMSGATE_BROKER: amqp://jmsgate:${BROKER_PASSWORD:?set it in docker/.env}@rabbit1,rabbit2,rabbit3
    JMSGATE_CLUSTER_SECRET: ${CLUSTER_SECRET:?set it in docker/.env}
  configs:
    - source: gateway
      target: /etc/jmsgate.toml
  secrets: [token]
  # A quorum queue is replicated only to the nodes that are there when it is declared.
  depends_on:
    rabbit1: { condition: service_healthy }
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-rabbit: &rabbit
  image: rabbitmq:4.2
  # As root, the health check could leave a cookie file that the server can't read.
  user: rabbitmq
  environment:
    RABBITMQ_DEFAULT_USER: jmsgate
    RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD:?set it in docker/.env}
    RABBITMQ_ERLANG_COOKIE: ${ERLANG_COOKIE:?set it in docker/.env}
  configs:
    - source: rabbit
      target: /etc/rabbitmq/conf.d/20-cluster.conf
  healthcheck:
    test: [CMD, rabbitmqctl, await_online_nodes, "3", --timeout, "10"]
    interval: 15s
    timeout: 15s
    start_period: 2m
  restart: unless-stopped

services:
  balancer:
    image: nginxinc/nginx-unprivileged:stable-alpine
    configs:
      - source: balancer
        target: /etc/nginx/conf.d/default.conf
    ports: ["${PUBLISH:-127.0.0.1:8888}:8080"]
    # nginx looks the gateways up once, so it restarts when one is replaced.
    depends_on:
      gateway1: { condition: service_healthy, restart: true }
      gateway2: { condition: service_healthy, restart: true }
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  gateway1:
    <<: *gateway
    command: [serve, --advertise, "http://gateway1:8888"]
  gateway2:
    <<: *gateway
    command: [serve, --advertise, "http://gateway2:8888"]

  rabbit1:
    <<: *rabbit
    hostname: rabbit1
    volumes: ["rabbit1:/var/lib/rabbitmq"]
  rabbit2:
    <<: *rabbit
    hostname: rabbit2
    volumes: ["rabbit2:/var/lib/rabbitmq"]
  rabbit3:
    <<: *rabbit
    hostname: rabbit3
    volumes: ["rabbit3:/var/lib/rabbitmq"]

configs:
  balancer:
    file: nginx.conf
  gateway:
    file: jmsgate.toml
  rabbit:
    content: |
      cluster_formation.peer_discovery_backend = classic_config
      cluster_formation.classic_config.nodes.1 = rabbit@rabbit1
      cluster_formation.classic_config.nodes.2 = rabbit@rabbit2
      cluster_formation.classic_config.nodes.3 = rabbit@rabbit3

secrets:
  token:
    environment: JMSGATE_TOKEN

volumes:
  rabbit1:
  rabbit2:
  rabbit3:
