package jmsgate.activemq;

import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerPluginSupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.command.ConnectionInfo;

/**
 * ActiveMQ Classic with its default policies. Arguments: the data directory, the AMQP port, the
 * OpenWire port, and an AMQP port whose messages are converted for OpenWire clients.
 */
public final class Broker {
  private Broker() {}

  private static final class Guest extends BrokerPluginSupport {
    @Override
    public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
      if (!"guest".equals(info.getUserName()) || !"guest".equals(info.getPassword())) {
        throw new SecurityException("wrong user name or password");
      }
      super.addConnection(context, info);
    }
  }

  /** Runs until it is stopped. */
  public static void main(String[] args) throws Exception {
    var broker = new BrokerService();
    broker.setDataDirectory(args[0]);
    broker.setUseJmx(false);
    broker.setPlugins(new BrokerPlugin[] {new Guest()});
    broker.addConnector("tcp://127.0.0.1:" + args[2]);
    broker.addConnector("amqp://127.0.0.1:" + args[3] + "?transport.transformer=jms");
    broker.addConnector("amqp://127.0.0.1:" + args[1]);
    broker.start();
    broker.waitUntilStopped();
  }
}
