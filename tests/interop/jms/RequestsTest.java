import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import org.junit.Test;

/** Temporary destinations, and replies from a responder that is two hops away. */
public final class RequestsTest extends Fixture {
    private Queue farService() throws JMSException {
        Session far = connect("far", "").createSession();
        MessageProducer anywhere = far.createProducer(null);
        far.createConsumer(queue).setMessageListener(request -> {
            try {
                anywhere.send(request.getJMSReplyTo(), far.createTextMessage("re: " + textOf(request)));
            } catch (JMSException error) {
                throw new AssertionError(error);
            }
        });
        return session.createQueue(queue.getQueueName() + "@far");
    }

    private void ask(Queue service, Destination replyTo) throws JMSException {
        Message request = session.createTextMessage("HGB?");
        request.setJMSReplyTo(replyTo);
        session.createProducer(service).send(request);
    }

    @Test
    public void aReplyFindsAQueueATemporaryQueueAndATemporaryTopic() throws JMSException {
        Queue service = farService();
        for (Destination replyTo :
            List.of(freshQueue(), session.createTemporaryQueue(), session.createTemporaryTopic())) {
            MessageConsumer replies = session.createConsumer(replyTo);
            ask(service, replyTo);
            expect(replies, "re: HGB?");
        }
    }

    @Test
    public void aReplyFindsATopic() throws JMSException {
        Queue service = farService();
        MessageConsumer replies = session.createConsumer(topic);
        Message reply;
        // The subscription takes a moment to become known on the far node.
        do {
            ask(service, topic);
            reply = replies.receive(200);
        } while (reply == null);
        assertEquals("re: HGB?", textOf(reply));
    }

    @Test
    public void theCommandGetsAnAnswerFromJms() throws Exception {
        assertEquals("re: HGB?\n", ferry("request", farService().getQueueName(), "HGB?"));
    }

    @Test
    public void aQueueRequestorWorks() throws JMSException {
        QueueSession own = ((QueueConnection) connection).createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
        QueueRequestor requestor = new QueueRequestor(own, farService());
        assertEquals("re: WBC?", textOf(requestor.request(own.createTextMessage("WBC?"))));
    }

    @Test
    public void aSenderCanAskForReceipts() throws JMSException {
        TemporaryQueue receipts = session.createTemporaryQueue();
        Message message = session.createTextMessage("result");
        message.setStringProperty("ferry_receipts", "arrival");
        message.setJMSReplyTo(receipts);
        session.createProducer(session.createQueue(queue.getQueueName() + "@far")).send(message);
        assertEquals(message.getJMSMessageID(), next(session.createConsumer(receipts)).getJMSCorrelationID());
    }

    @Test
    public void onlyItsOwnerReceivesFromATemporaryQueue() throws JMSException {
        TemporaryQueue own = session.createTemporaryQueue();
        Session stranger = connect("near", "").createSession();
        // By its name, which gets past the client's own check.
        Queue named = stranger.createQueue(own.getQueueName());
        send(stranger, named, "anyone may send");
        assertThrows(JMSException.class, () -> stranger.createConsumer(named));
        expectIn(own, "anyone may send");
    }

    @Test
    public void aTemporaryQueueEndsWhenDeletedOrWithItsConnection() throws JMSException {
        Connection owner = connect("near", "");
        TemporaryQueue deleted = owner.createSession().createTemporaryQueue();
        TemporaryQueue abandoned = owner.createSession().createTemporaryQueue();
        deleted.delete();
        assertThrows(InvalidDestinationException.class,
            () -> send(session, session.createQueue(deleted.getQueueName()), "late"));
        owner.close();
        assertThrows(InvalidDestinationException.class,
            () -> send(session, session.createQueue(abandoned.getQueueName()), "late"));
    }

    @Test
    public void aConnectionsTemporariesAreLimited() throws JMSException {
        TemporaryQueue first = session.createTemporaryQueue();
        for (int count = 1; count < 256; count++) {
            session.createTemporaryTopic();
        }
        assertThrows(ResourceAllocationException.class, session::createTemporaryQueue);
        first.delete();
        assertNotNull(session.createTemporaryQueue());
    }
}
