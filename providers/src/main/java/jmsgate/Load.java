package jmsgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static jmsgate.Programs.GUEST;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What the benchmark compares the gateway with. It stays up between measurements, so that it is
 * compiled. For each line of input, {@code send MILLISECONDS} or {@code receive COUNT}, it prints
 * how many messages it moved, and in how many microseconds.
 */
final class Load {
  private static final long POLL_MILLIS = 100;

  private final List<Session> sessions = new ArrayList<>();
  private final AtomicLong moved = new AtomicLong();
  private final AtomicLong lastMove = new AtomicLong();
  private final String queue;
  private final String body;

  private Load(String queue, String body) {
    this.queue = queue;
    this.body = body;
  }

  static void run(ConnectionFactory factory, String queue, int count, String body)
      throws Exception {
    var load = new Load(queue, body);
    var connections = new ArrayList<Connection>();
    for (var i = 0; i < count; i++) {
      var connection = factory.createConnection(GUEST, GUEST);
      connections.add(connection);
      load.sessions.add(connection.createSession(false, Session.CLIENT_ACKNOWLEDGE));
      connection.start();
    }
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (var line = input.readLine(); line != null; line = input.readLine()) {
      var words = line.split(" ");
      load.measure("send".equals(words[0]), Long.parseLong(words[1]));
    }
    for (var connection : connections) {
      connection.close();
    }
  }

  /** Producers and consumers are set up before the clock starts. */
  private void measure(boolean sending, long amount) throws Exception {
    var workers = new ArrayList<Callable<AutoCloseable>>();
    var start = new AtomicLong();
    for (var session : sessions) {
      workers.add(sending ? sender(session, start, amount) : receiver(session, amount));
    }
    moved.set(0);
    var threads = Executors.newFixedThreadPool(workers.size());
    start.set(System.nanoTime());
    for (var worker : threads.invokeAll(workers)) {
      worker.get().close();
    }
    threads.shutdown();
    System.out.println(moved.get() + " " + (lastMove.get() - start.get()) / 1000);
  }

  private Callable<AutoCloseable> sender(Session session, AtomicLong start, long millis)
      throws JMSException {
    var producer = session.createProducer(session.createQueue(queue));
    return () -> {
      while (System.nanoTime() - start.get() < millis * 1_000_000) {
        producer.send(session.createTextMessage(body));
        count();
      }
      return producer;
    };
  }

  private Callable<AutoCloseable> receiver(Session session, long total) throws JMSException {
    var consumer = session.createConsumer(session.createQueue(queue));
    return () -> {
      while (moved.get() < total) {
        var message = consumer.receive(POLL_MILLIS);
        if (message != null) {
          if (!body.equals(message.getBody(String.class))) {
            throw new JMSException("a message has changed");
          }
          message.acknowledge();
          count();
        }
      }
      return consumer;
    };
  }

  private void count() {
    moved.incrementAndGet();
    lastMove.set(System.nanoTime());
  }
}
