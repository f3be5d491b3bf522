package jmsgate.artemis;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/**
 * Artemis with no address settings, so it drops a message that it gives up on. Arguments: the data
 * directory, the port, and optionally a TLS port and a key store.
 */
public final class Broker {
  private Broker() {}

  private static final class Guest implements ActiveMQSecurityManager {
    @Override
    public boolean validateUser(String user, String password) {
      return "guest".equals(user) && "guest".equals(password);
    }

    @Override
    public boolean validateUserAndRole(
        String user, String password, Set<Role> roles, CheckType check) {
      return validateUser(user, password);
    }
  }

  /**
   * How long a synced write takes. {@code artemis create} has the journal gather writes for that
   * long. Left unset, it waits 3.3 ms, and that wait is all that a benchmark would measure.
   */
  private static int syncNanos(Path directory) throws IOException {
    final var block = 4096;
    final var blocks = 250;
    var path = Files.createTempFile(Files.createDirectories(directory), "sync", null);
    try (var file = FileChannel.open(path, WRITE, DELETE_ON_CLOSE)) {
      var least = Long.MAX_VALUE;
      for (var round = 0; round < 5; round++) {
        var start = System.nanoTime();
        for (var i = 0; i < blocks; i++) {
          file.write(ByteBuffer.allocate(block), (long) i * block);
          file.force(false);
        }
        least = Math.min(least, System.nanoTime() - start);
      }
      return Math.toIntExact(least / blocks);
    }
  }

  /** Runs until it is stopped. */
  public static void main(String[] args) throws Exception {
    var config = new ConfigurationImpl();
    config.setBrokerInstance(new File(args[0]));
    config.setJMXManagementEnabled(false);
    config.setJournalBufferTimeout_NIO(syncNanos(Path.of(args[0])));
    // The one port speaks both AMQP and Artemis's own protocol.
    config.addAcceptorConfiguration("plain", "tcp://127.0.0.1:" + args[1]);
    if (args.length > 2) {
      var tls = "?sslEnabled=true;keyStorePassword=secret;keyStorePath=" + args[3];
      config.addAcceptorConfiguration("tls", "tcp://127.0.0.1:" + args[2] + tls);
    }
    var server = ActiveMQServers.newActiveMQServer(config, null, new Guest());
    server.start();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      try {
        server.stop();
      } catch (Exception e) {
        e.printStackTrace();
      }
    }));
    Thread.currentThread().join();
  }
}
