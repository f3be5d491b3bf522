package jmsgate;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.QueueRequestor;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.TopicRequestor;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Locale;

/** Plain JMS programs, which know nothing of the gateway or of AMQP. */
public final class Programs {
  /** Both the user and the password. */
  static final String GUEST = "guest";

  private Programs() {}

  /**
   * Runs one. The arguments are the broker's URL, the program, an address such as {@code queue/a},
   * and whatever else the program takes.
   */
  public static <F extends QueueConnectionFactory & TopicConnectionFactory> void run(
      F factory, String... args) throws Exception {
    var name = args[2].substring(args[2].indexOf('/') + 1);
    var isTopic = args[2].startsWith("topic/");
    switch (args[1]) {
      case "send" -> Samples.send(factory, name);
      case "check" -> Samples.check(factory, name, Boolean.parseBoolean(args[3]));
      case "respond" -> respond(factory, name, isTopic);
      case "request" -> {
        var reply = isTopic ? askTopic(factory, name, args[3]) : askQueue(factory, name, args[3]);
        System.out.println(reply.getBody(String.class));
        System.out.println(reply.getJMSCorrelationID());
      }
      case "load" -> Load.run(factory, name, Integer.parseInt(args[3]), args[4]);
      default -> throw new IllegalArgumentException("there is no program " + args[1]);
    }
  }

  /** Says "ready", and then answers until its standard input is closed. */
  private static void respond(ConnectionFactory factory, String name, boolean isTopic)
      throws JMSException, IOException {
    try (var connection = factory.createConnection(GUEST, GUEST)) {
      var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      Destination source = isTopic ? session.createTopic(name) : session.createQueue(name);
      var producer = session.createProducer(null);
      var consumer = session.createConsumer(source);
      consumer.setMessageListener(
          request -> {
            try {
              producer.send(request.getJMSReplyTo(), replyTo(session, request));
            } catch (JMSException e) {
              e.printStackTrace();
            }
          });
      connection.start();
      System.out.println("ready");
      System.in.transferTo(OutputStream.nullOutputStream());
    }
  }

  /** A text is answered in capitals, and says by which of the JMS conventions to correlate. */
  private static Message replyTo(Session session, Message request) throws JMSException {
    if (request.getBooleanProperty("emessaging_ping_message")) {
      return session.createMessage();
    }
    var text = ((TextMessage) request).getText();
    var reply = session.createTextMessage(text.toUpperCase(Locale.ROOT));
    var byMessageId = "by message id".equals(text);
    reply.setJMSCorrelationID(
        byMessageId ? request.getJMSMessageID() : request.getJMSCorrelationID());
    reply.setStringProperty("sawReplyTo", Samples.kind(request.getJMSReplyTo()));
    return reply;
  }

  private static Message askQueue(QueueConnectionFactory factory, String name, String text)
      throws JMSException {
    try (var connection = factory.createQueueConnection(GUEST, GUEST)) {
      var session = connection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
      connection.start();
      var request = session.createTextMessage(text);
      var reply = new QueueRequestor(session, session.createQueue(name)).request(request);
      System.out.println(request.getJMSMessageID());
      return reply;
    }
  }

  private static Message askTopic(TopicConnectionFactory factory, String name, String text)
      throws JMSException {
    try (var connection = factory.createTopicConnection(GUEST, GUEST)) {
      var session = connection.createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
      connection.start();
      var request = session.createTextMessage(text);
      var reply = new TopicRequestor(session, session.createTopic(name)).request(request);
      System.out.println(request.getJMSMessageID());
      return reply;
    }
  }
}
