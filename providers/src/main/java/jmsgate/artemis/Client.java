package jmsgate.artemis;

import jmsgate.Programs;
import org.apache.activemq.artemis.jms.client.ActiveMQJMSConnectionFactory;

/** Artemis's own client, on its core protocol. */
public final class Client {
  private Client() {}

  /** Takes the arguments of {@link Programs#run}. */
  public static void main(String[] args) throws Exception {
    try (var factory = new ActiveMQJMSConnectionFactory(args[0])) {
      // As through the gateway: one message at a time, and an ack is stored before it returns.
      factory.setConsumerWindowSize(1);
      factory.setBlockOnAcknowledge(true);
      Programs.run(factory, args);
    }
  }
}
