package jmsgate;

import static jmsgate.Programs.GUEST;

import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** One message of each JMS type, each with every header and every type of property. */
final class Samples {
  private static final String TEXT = "grüße, 世界 🙂";
  // ActiveMQ garbles an emoji on its way to Java, anywhere but in a text body.
  private static final String PLAIN = "grüße, 世界";
  private static final byte[] BYTES = {0, 1, -1};
  private static final int PRIORITY = 7;
  private static final long HOUR = 3_600_000;

  private Samples() {}

  private static Map<String, Object> properties(String string) {
    var values = new LinkedHashMap<String, Object>();
    values.put("aBoolean", true);
    values.put("aByte", (byte) -8);
    values.put("aShort", (short) 16);
    values.put("anInt", 32);
    values.put("aLong", 64L);
    values.put("aFloat", 1.5f);
    values.put("aDouble", 0.1);
    values.put("aString", string);
    return values;
  }

  /** A map or a stream has three more types. */
  private static Map<String, Object> entries(String string) {
    var values = properties(string);
    values.put("aChar", 'é');
    values.put("bytes", BYTES);
    values.put("nothing", null);
    return values;
  }

  private static List<Message> all(Session session, String string, boolean streamsBytes)
      throws JMSException {
    var bytes = session.createBytesMessage();
    bytes.writeBytes(BYTES);
    bytes.reset();
    var map = session.createMapMessage();
    var stream = session.createStreamMessage();
    for (var entry : entries(string).entrySet()) {
      map.setObject(entry.getKey(), entry.getValue());
      if (streamsBytes || !(entry.getValue() instanceof byte[])) {
        stream.writeObject(entry.getValue());
      }
    }
    stream.reset();
    var text = session.createTextMessage(TEXT);
    var object = session.createObjectMessage("object");
    var all = List.of(session.createMessage(), text, bytes, map, stream, object);
    for (var message : all) {
      for (var property : properties(string).entrySet()) {
        message.setObjectProperty(property.getKey(), property.getValue());
      }
      message.setStringProperty("JMSXGroupID", "group");
      message.setJMSCorrelationID("order 7");
      message.setJMSType("sample");
      var isText = message == text;
      message.setJMSReplyTo(isText ? session.createTopic("news") : session.createQueue("answers"));
      message.setJMSPriority(PRIORITY);
      message.setJMSDeliveryMode(DeliveryMode.PERSISTENT);
      message.setJMSTimestamp(System.currentTimeMillis());
      message.setJMSExpiration(message.getJMSTimestamp() + HOUR);
    }
    return all;
  }

  static void send(ConnectionFactory factory, String queue) throws JMSException {
    try (var connection = factory.createConnection(GUEST, GUEST)) {
      var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      var producer = session.createProducer(session.createQueue(queue));
      // Neither broker can turn a stream that holds bytes into AMQP.
      for (var message : all(session, TEXT, false)) {
        producer.send(message, DeliveryMode.PERSISTENT, PRIORITY, HOUR);
        System.out.println(message.getJMSMessageID());
      }
    }
  }

  /** Receives a message for each sample, and prints whatever differs from it. */
  static void check(ConnectionFactory factory, String queue, boolean streamsBytes)
      throws JMSException {
    try (var connection = factory.createConnection(GUEST, GUEST)) {
      var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      var consumer = session.createConsumer(session.createQueue(queue));
      connection.start();
      for (var sample : all(session, PLAIN, streamsBytes)) {
        var expected = describe(sample);
        var actual = describe(consumer.receive());
        actual.forEach(
            (name, value) -> {
              if (!value.equals(expected.get(name))) {
                System.out.printf("%s: expected %s, got %s%n", name, expected.get(name), value);
              }
            });
        System.out.println("checked");
      }
    }
  }

  private static Map<String, String> describe(Message message) throws JMSException {
    var facts = new TreeMap<String, String>();
    facts.put("body", body(message));
    for (var name : properties(TEXT).keySet()) {
      facts.put(name, typed(message.getObjectProperty(name)));
    }
    facts.put("JMSXGroupID", typed(message.getStringProperty("JMSXGroupID")));
    facts.put("JMSCorrelationID", typed(message.getJMSCorrelationID()));
    facts.put("JMSType", typed(message.getJMSType()));
    var replyTo = message.getJMSReplyTo();
    var name = replyTo instanceof Queue q ? q.getQueueName() : ((Topic) replyTo).getTopicName();
    facts.put("JMSReplyTo", kind(replyTo) + " " + name);
    facts.put("JMSPriority", typed(message.getJMSPriority()));
    facts.put("JMSDeliveryMode", typed(message.getJMSDeliveryMode()));
    var life = message.getJMSExpiration() - message.getJMSTimestamp();
    facts.put("minutes to live", typed(Math.round(life / 60_000.0)));
    return facts;
  }

  private static String body(Message message) throws JMSException {
    var parts = new ArrayList<String>();
    if (message instanceof TextMessage text) {
      return "text " + text.getText();
    } else if (message instanceof BytesMessage bytes) {
      return "bytes " + typed(bytes.getBody(byte[].class));
    } else if (message instanceof ObjectMessage object) {
      return "object " + typed(object.getObject());
    } else if (message instanceof MapMessage map) {
      for (var name : entries(TEXT).keySet()) {
        parts.add(name + "=" + typed(map.getObject(name)));
      }
      return "map " + parts;
    } else if (message instanceof StreamMessage stream) {
      try {
        while (true) {
          parts.add(typed(stream.readObject()));
        }
      } catch (MessageEOFException end) {
        return "stream " + parts;
      }
    }
    return "no body";
  }

  private static String typed(Object value) {
    if (value instanceof byte[] bytes) {
      return Arrays.toString(bytes);
    }
    return value == null ? "null" : value.getClass().getSimpleName() + " " + value;
  }

  static String kind(Destination destination) {
    if (destination instanceof TemporaryQueue) {
      return "TemporaryQueue";
    } else if (destination instanceof TemporaryTopic) {
      return "TemporaryTopic";
    }
    return destination instanceof Queue ? "Queue" : "Topic";
  }
}
