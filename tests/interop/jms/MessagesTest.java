import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.Before;
import org.junit.Test;

/** Bodies, headers and properties, between a sender and a receiver that are two hops apart. */
public final class MessagesTest extends Fixture {
    private MessageProducer producer;
    private MessageConsumer consumer;

    @Before
    public void reachFar() throws JMSException {
        producer = session.createProducer(session.createQueue(queue.getQueueName() + "@far"));
        consumer = connect("far", "").createSession().createConsumer(queue);
    }

    private <T> T carry(Message message, Class<T> type) throws JMSException {
        producer.send(message);
        return type.cast(next(consumer));
    }

    @Test
    public void aMessageWithoutABody() throws JMSException {
        Message got = carry(session.createMessage(), Message.class);
        assertFalse(got instanceof TextMessage || got instanceof BytesMessage);
        assertNull(got.getBody(Object.class));
    }

    @Test
    public void text() throws JMSException {
        assertEquals("血常规", carry(session.createTextMessage("血常规"), TextMessage.class).getText());
        assertNull(carry(session.createTextMessage(), TextMessage.class).getText());
    }

    @Test
    public void bytes() throws JMSException {
        byte[] scan = new byte[5_000_000];
        new Random(1).nextBytes(scan);
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(scan);
        assertArrayEquals(scan, carry(message, BytesMessage.class).getBody(byte[].class));
    }

    @Test
    public void map() throws JMSException {
        MapMessage message = session.createMapMessage();
        message.setChar("血型", 'A');
        message.setShort("ward", (short) 3);
        message.setBytes("raw", new byte[] {0, -1});
        MapMessage got = carry(message, MapMessage.class);
        assertEquals('A', got.getObject("血型"));
        assertEquals((short) 3, got.getObject("ward"));
        assertArrayEquals(new byte[] {0, -1}, got.getBytes("raw"));
    }

    @Test
    public void stream() throws JMSException {
        StreamMessage message = session.createStreamMessage();
        message.writeString("HGB");
        message.writeFloat(13.5f);
        StreamMessage got = carry(message, StreamMessage.class);
        assertEquals("HGB", got.readObject());
        assertEquals(13.5f, got.readObject());
        assertThrows(MessageEOFException.class, got::readObject);
    }

    @Test
    public void object() throws JMSException {
        ArrayList<Object> values = new ArrayList<>(List.of("HGB", UUID.randomUUID()));
        assertEquals(values, carry(session.createObjectMessage(values), ObjectMessage.class).getObject());
    }

    @Test
    public void everyHeader() throws JMSException {
        Message sent = session.createMessage();
        sent.setJMSCorrelationID("order-7");
        sent.setJMSType("result");
        sent.setJMSReplyTo(session.createQueue("replies@near"));
        producer.setPriority(7);
        producer.setTimeToLive(3_600_000);
        producer.setDeliveryDelay(1);
        Message got = carry(sent, Message.class);
        assertEquals(sent.getJMSMessageID(), got.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), got.getJMSTimestamp());
        assertEquals(sent.getJMSExpiration(), got.getJMSExpiration());
        assertEquals(sent.getJMSDeliveryTime(), got.getJMSDeliveryTime());
        assertEquals(producer.getDestination(), got.getJMSDestination());
        assertEquals(sent.getJMSReplyTo(), got.getJMSReplyTo());
        assertEquals("order-7", got.getJMSCorrelationID());
        assertEquals("result", got.getJMSType());
        assertEquals(7, got.getJMSPriority());
        assertEquals(DeliveryMode.PERSISTENT, got.getJMSDeliveryMode());
        assertFalse(got.getJMSRedelivered());
        assertEquals(1, got.getIntProperty("JMSXDeliveryCount"));

        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        assertEquals(DeliveryMode.NON_PERSISTENT, carry(sent, Message.class).getJMSDeliveryMode());
    }

    @Test
    public void anExpiredMessageThatIsRetriedIsDelivered() throws Exception {
        Message sent = session.createTextMessage("late");
        session.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 4, 1);
        Queue deadLetters = session.createQueue("sys.dead-letters");
        String selector = "JMSMessageID = '" + sent.getJMSMessageID() + "'";
        // Closing this connection gives the dead letter back.
        try (Connection looking = connect("near", "")) {
            Session unacknowledged = looking.createSession(Session.CLIENT_ACKNOWLEDGE);
            assertEquals(0, next(unacknowledged.createConsumer(deadLetters, selector)).getJMSExpiration());
        }
        ferry("queue", "retry", "--id", sent.getJMSMessageID());
        expectIn(queue, "late");
    }

    @Test
    public void propertiesKeepTheirTypes() throws JMSException {
        Map<String, Object> properties =
            Map.of("flag", true, "tiny", (byte) -8, "small", (short) 300, "whole", 70_000, "large", 1L << 40,
                "single", 0.5f, "exact", 0.1, "科室", "内科", "JMSXGroupID", "patient-1", "JMSXGroupSeq", 2);
        Message sent = session.createMessage();
        for (Map.Entry<String, Object> entry : properties.entrySet()) {
            sent.setObjectProperty(entry.getKey(), entry.getValue());
        }
        Message got = carry(sent, Message.class);
        for (Map.Entry<String, Object> entry : properties.entrySet()) {
            assertEquals(entry.getValue(), got.getObjectProperty(entry.getKey()));
        }
    }

    @Test
    public void theSendersNameTravels() throws JMSException {
        send(connect("near", "jms.populateJMSXUserID=true").createSession(), producer.getDestination(),
            "signed");
        assertEquals("app", next(consumer).getStringProperty("JMSXUserID"));
    }

    @Test
    public void manyArriveInOrder() throws JMSException {
        String[] texts = IntStream.range(0, 3000).mapToObj(Integer::toString).toArray(String[] ::new);
        send(connect("near", "jms.forceAsyncSend=true").createSession(), producer.getDestination(), texts);
        expect(consumer, texts);
    }

    @Test
    public void aRepeatedKeyIsStoredOnce() throws JMSException {
        Message keyed = session.createTextMessage("once");
        keyed.setStringProperty("ferry_key", "order-7");
        producer.send(keyed);
        producer.send(keyed);
        producer.send(session.createTextMessage("last"));
        expect(consumer, "once", "last");
    }
}
