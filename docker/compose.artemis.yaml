# The gateway in front of Artemis. See docs/deploying.md.
name: jmsgate-artemis

services:
  gateway:
    extends:
      file: compose.yaml
      service: gateway
    environment:
      JMSGATE_BROKER: amqp://jmsgate:${BROKER_PASSWORD:?set it in docker/.env}@artemis:5672
    depends_on: [artemis]

  # It publishes no port. JMS applications on this network reach it at artemis:61616.
  artemis:
    image: apache/artemis:2.57.0-alpine
    environment:
      ARTEMIS_USER: jmsgate
      ARTEMIS_PASSWORD: ${BROKER_PASSWORD:?set it in docker/.env}
      ANONYMOUS_LOGIN: "false"
    volumes: ["artemis:/var/lib/artemis-instance"]
    restart: unless-stopped

configs:
  gateway:
    file: jmsgate.toml

secrets:
  token:
    environment: JMSGATE_TOKEN

volumes:
  data:
  artemis:
