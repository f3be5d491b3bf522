package jmsgate.activemq;

import jmsgate.Programs;
import org.apache.activemq.ActiveMQConnectionFactory;

/** ActiveMQ Classic's own client, on OpenWire. */
public final class Client {
  private Client() {}

  /** Takes the arguments of {@link Programs#run}. */
  public static void main(String[] args) throws Exception {
    var factory = new ActiveMQConnectionFactory(args[0]);
    // As through the gateway: one message at a time, and an ack is answered before it returns.
    factory.getPrefetchPolicy().setQueuePrefetch(1);
    factory.setSendAcksAsync(false);
    Programs.run(factory, args);
  }
}
