import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.Properties;
import javax.naming.Context;
import javax.naming.InitialContext;
import org.junit.Test;

/** JNDI, logins, client ids, and the exception that each refusal becomes. */
public final class ConnectingTest extends Fixture {
    @Test
    public void jndiFindsTheFactoryAndTheDestinations() throws Exception {
        Properties entries = new Properties();
        entries.put(Context.INITIAL_CONTEXT_FACTORY, "org.apache.qpid.jms.jndi.JmsInitialContextFactory");
        entries.put("connectionfactory.ferry", "failover:(" + uri("near") + ")");
        entries.put("queue.orders", queue.getQueueName());
        entries.put("topic.news", topic.getTopicName());
        Context names = new InitialContext(entries);
        MessageConsumer subscriber = session.createConsumer(topic);
        try (JMSContext context =
                 ((ConnectionFactory) names.lookup("ferry")).createContext("app", password())) {
            context.createProducer().send((Queue) names.lookup("orders"), "an order");
            context.createProducer().send((Topic) names.lookup("news"), "news");
        }
        expectIn(queue, "an order");
        expect(subscriber, "news");
    }

    @Test
    public void aWrongPasswordIsASecurityException() {
        assertThrows(
            JMSSecurityException.class, () -> factory("near", "").createConnection("app", "wrong").start());
    }

    @Test
    public void aClientIdHasOneConnection() throws JMSException {
        Connection first = connect("near", "jms.clientID=his");
        try (Connection second = factory("near", "").createConnection()) {
            assertThrows(InvalidClientIDException.class, () -> second.setClientID("his"));
        }
        first.close();
        assertEquals("his", connect("near", "jms.clientID=his").getClientID());
    }

    @Test
    public void aMissingQueueIsAnInvalidDestination() throws JMSException {
        Queue missing = session.createQueue("nowhere");
        assertThrows(InvalidDestinationException.class, () -> session.createProducer(missing));
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(missing));
        MessageProducer anywhere = session.createProducer(null);
        assertThrows(
            InvalidDestinationException.class, () -> anywhere.send(missing, session.createMessage()));
        anywhere.send(queue, session.createTextMessage("the link goes on"));
        expectIn(queue, "the link goes on");
    }

    @Test
    public void rightsCoverTopicsByPattern() throws JMSException {
        session.createSharedDurableConsumer(session.createTopic("news.#"), "apps-own").close();
        try (Connection limited = factory("near", "").createConnection("guest", password())) {
            limited.start();
            Session guest = limited.createSession();
            MessageConsumer subscriber = guest.createConsumer(guest.createTopic("news.*"));
            send(guest, guest.createTopic("news.ward"), "allowed");
            expect(subscriber, "allowed");
            assertThrows(JMSSecurityException.class, () -> guest.createConsumer(guest.createTopic("#")));
            assertThrows(JMSSecurityException.class, () -> guest.createProducer(topic));
            assertThrows(JMSSecurityException.class,
                () -> guest.createProducer(null).send(topic, guest.createMessage()));
            assertThrows(JMSSecurityException.class,
                () -> guest.createBrowser(queue).getEnumeration().hasMoreElements());
            assertThrows(JMSSecurityException.class, () -> guest.unsubscribe("apps-own"));
        }
    }

    @Test
    public void limitsAreResourceExceptions() throws JMSException {
        Queue tiny = session.createQueue("tiny");
        send(session, tiny, "one", "two");
        assertThrows(ResourceAllocationException.class, () -> send(session, tiny, "three"));

        Queue exclusive = session.createQueue("exclusive");
        session.createConsumer(exclusive);
        assertThrows(ResourceAllocationException.class, () -> session.createConsumer(exclusive));
        MessageProducer only = session.createProducer(exclusive);
        assertThrows(ResourceAllocationException.class, () -> session.createProducer(exclusive));
        only.close();
        send(session, exclusive, "there is room again");
    }
}
