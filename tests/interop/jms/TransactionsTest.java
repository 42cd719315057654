import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import org.junit.Before;
import org.junit.Test;

/** Transacted sessions. */
public final class TransactionsTest extends Fixture {
    private Session transacted;

    @Before
    public void transact() throws JMSException {
        transacted = connect("near", "").createSession(Session.SESSION_TRANSACTED);
    }

    @Test
    public void sendsShowOnlyAfterTheCommit() throws JMSException {
        Queue far = session.createQueue(queue.getQueueName() + "@far");
        MessageConsumer subscriber = session.createConsumer(topic);
        for (Destination to : List.of(queue, topic, far)) {
            send(transacted, to, "dropped");
        }
        transacted.rollback();
        for (Destination to : List.of(queue, topic, far)) {
            send(transacted, to, "one", "two");
        }
        expectIn(queue);
        expect(subscriber);
        transacted.commit();
        expectIn(queue, "one", "two");
        expect(subscriber, "one", "two");
        expect(connect("far", "").createSession().createConsumer(queue), "one", "two");
    }

    @Test
    public void aRollbackReturnsMessagesToTheirPlace() throws JMSException {
        send(session, queue, "one", "two", "three");
        MessageConsumer consumer = transacted.createConsumer(queue);
        next(consumer);
        next(consumer);
        transacted.rollback();
        for (String expected : List.of("one 2", "two 2", "three 1")) {
            Message message = next(consumer);
            assertEquals(expected, textOf(message) + " " + message.getIntProperty("JMSXDeliveryCount"));
        }
        transacted.commit();
        transacted.close();
        expectIn(queue);
    }

    @Test
    public void aMessageMovesWhollyOrNotAtAll() throws JMSException {
        Queue target = freshQueue();
        send(session, queue, "kept", "left");
        MessageConsumer consumer = transacted.createConsumer(queue);
        MessageProducer producer = transacted.createProducer(target);
        producer.send(next(consumer));
        transacted.commit();
        producer.send(next(consumer));
        transacted.close();
        expectIn(queue, "left");
        expectIn(target, "kept");
    }

    @Test
    public void aConsumerMayCloseBeforeTheCommit() throws JMSException {
        send(session, queue, "taken", "left");
        try (MessageConsumer consumer = transacted.createConsumer(queue)) {
            next(consumer);
        }
        transacted.commit();
        expectIn(queue, "left");
    }

    @Test
    public void oneRefusedSendFailsTheCommit() throws JMSException {
        MessageProducer anywhere = transacted.createProducer(null);
        for (String refusing : List.of("small", "nowhere", "tiny")) {
            anywhere.send(queue, transacted.createTextMessage("innocent"));
            for (int number = 0; number < 3; number++) {
                anywhere.send(session.createQueue(refusing), transacted.createTextMessage("x".repeat(2000)));
            }
            JMSException refusal = assertThrows(TransactionRolledBackException.class, transacted::commit);
            assertTrue(refusal.getMessage(), refusal.getMessage().contains(refusing));
        }
        send(transacted, queue, "the next one works");
        transacted.commit();
        expectIn(queue, "the next one works");
        expectIn(session.createQueue("tiny"));
    }

    @Test
    public void aCommitWaitsForRoom() throws Exception {
        Queue narrow = session.createQueue("narrow");
        send(session, narrow, "one", "two");
        send(transacted, narrow, "three", "four");
        FutureTask<Void> commit = new FutureTask<>(() -> {
            transacted.commit();
            return null;
        });
        new Thread(commit).start();
        expectIn(queue);
        assertFalse(commit.isDone());
        expectIn(narrow, "one", "two", "three", "four");
        commit.get();
    }

    @Test
    public void aRollbackRaisesNoAlarm() throws JMSException {
        List<JMSException> alarms = new CopyOnWriteArrayList<>();
        connection.setExceptionListener(alarms::add);
        Session other = connection.createSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = other.createProducer(queue);
        for (int round = 0; round < 50; round++) {
            producer.send(other.createTextMessage("dropped"));
            other.rollback();
        }
        other.close();
        expectIn(queue);
        assertEquals(List.of(), alarms);
    }

    @Test
    public void largeMessagesOnSeveralLinksAreAllInTheCommit() throws JMSException {
        List<Queue> queues = List.of(queue, freshQueue());
        List<MessageProducer> producers =
            List.of(transacted.createProducer(queue), transacted.createProducer(queues.get(1)));
        String text = "x".repeat(6_000_000);
        for (int number = 0; number < 4; number++) {
            producers.get(number % 2).send(transacted.createTextMessage(text));
        }
        transacted.commit();
        for (Queue each : queues) {
            MessageConsumer consumer = session.createConsumer(each);
            assertTrue(text.equals(textOf(consumer.receiveNoWait())) && text.equals(textOf(next(consumer))));
        }
    }
}
