package jmsgate.servlet;

import java.net.InetSocketAddress;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.web.MessageServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;

/**
 * ActiveMQ Classic with its REST servlet in the same process, as its distribution has it. The
 * benchmark compares the gateway with it. Arguments: the data directory, the HTTP port and the
 * OpenWire port.
 */
public final class Broker {
  private Broker() {}

  /** Runs until it is stopped. */
  public static void main(String[] args) throws Exception {
    var broker = new BrokerService();
    broker.setDataDirectory(args[0]);
    broker.setUseJmx(false);
    broker.addConnector("tcp://127.0.0.1:" + args[2]);
    broker.start();

    var api = new ServletContextHandler(ServletContextHandler.SESSIONS);
    api.addServlet(MessageServlet.class, "/api/message/*").setInitOrder(0);
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[1])));
    server.setHandler(api);
    server.start();
    broker.waitUntilStopped();
  }
}
