import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import org.junit.Test;

/** Plain, durable and shared subscriptions. */
public final class TopicsTest extends Fixture {
    private Session sessionOf(String clientId) throws JMSException {
        return connect("near", "jms.clientID=" + clientId).createSession();
    }

    @Test
    public void eachSubscriberGetsWhatIsPublishedWhileItListens() throws JMSException {
        send(session, topic, "before");
        MessageConsumer first = session.createConsumer(topic);
        MessageConsumer second = session.createConsumer(topic);
        send(session, topic, "named");
        session.createProducer(null).send(topic, session.createTextMessage("anonymous"));
        expect(first, "named", "anonymous");
        expect(second, "named", "anonymous");
    }

    @Test
    public void aTopicAndAQueueMayShareAName() throws JMSException {
        Topic namesake = session.createTopic(queue.getQueueName());
        MessageConsumer subscriber = session.createConsumer(namesake);
        send(session, namesake, "published");
        send(session, queue, "queued");
        expect(subscriber, "published");
        expectIn(queue, "queued");
    }

    @Test
    public void aWildcardSubscriberLearnsEachMessagesTopic() throws Exception {
        MessageConsumer subscriber = session.createConsumer(session.createTopic("adt.#"));
        send(session, session.createTopic("adt.admit"), "from JMS");
        ferry("send", "topic:adt.出院", "from the command");
        assertEquals(session.createTopic("adt.admit"), next(subscriber).getJMSDestination());
        assertEquals(session.createTopic("adt.出院"), next(subscriber).getJMSDestination());
    }

    @Test
    public void noLocalLeavesOutTheConnectionsOwn() throws JMSException {
        MessageConsumer subscriber = session.createConsumer(topic, null, true);
        send(session, topic, "own");
        send(connect("near", "").createSession(), topic, "foreign");
        expect(subscriber, "foreign");
    }

    @Test
    public void aDurableSubscriptionCollectsUntilItIsEnded() throws JMSException {
        try (Connection first = connect("near", "jms.clientID=ward")) {
            first.createSession().createDurableConsumer(topic, "results").close();
        }
        send(session, topic, "while away");
        Session ward = sessionOf("ward");
        expect(sessionOf("another-ward").createDurableConsumer(topic, "results"));
        try (MessageConsumer subscriber = ward.createDurableConsumer(topic, "results")) {
            expect(subscriber, "while away");
        }
        send(session, topic, "ended with it");
        ward.unsubscribe("results");
        assertThrows(InvalidDestinationException.class, () -> ward.unsubscribe("results"));
        expect(ward.createDurableConsumer(topic, "results"));
    }

    @Test
    public void anotherSelectorReplacesADurableSubscription() throws JMSException {
        Session own = sessionOf("replacing");
        own.createDurableConsumer(topic, "results").close();
        send(session, topic, "for the old one");
        MessageConsumer subscriber = own.createDurableConsumer(topic, "results", "JMSPriority = 4", false);
        send(session, topic, "for the new one");
        expect(subscriber, "for the new one");
    }

    @Test
    public void consumersOfASharedSubscriptionSplitItsMessages() throws JMSException {
        Session other = connect("near", "jms.prefetchPolicy.all=0").createSession();
        Session third = connect("near", "jms.prefetchPolicy.all=0").createSession();
        MessageConsumer first = other.createSharedConsumer(topic, "workers");
        MessageConsumer second = third.createSharedConsumer(topic, "workers");
        send(session, topic, "one", "two", "three");
        assertEquals("one", textOf(next(first)));
        first.close();
        assertEquals("two", textOf(next(second)));
        second.close();
        expect(other.createSharedConsumer(topic, "workers"));
    }

    @Test
    public void aSharedDurableSubscriptionCannotChangeOrEndWhileInUse() throws JMSException {
        Session other = connect("near", "").createSession();
        session.createSharedDurableConsumer(topic, "archive").close();
        send(session, topic, "collected");
        MessageConsumer subscriber = other.createSharedDurableConsumer(topic, "archive");
        assertThrows(JMSException.class, () -> session.unsubscribe("archive"));
        assertThrows(
            JMSException.class, () -> session.createSharedDurableConsumer(topic, "archive", "ward = 3"));
        expect(subscriber, "collected");
        subscriber.close();
        session.unsubscribe("archive");
        assertThrows(InvalidDestinationException.class, () -> other.unsubscribe("archive"));
    }

    @Test
    public void aNameIsSharedOrNot() throws JMSException {
        Session own = sessionOf("mixing");
        own.createDurableConsumer(topic, "results").close();
        assertThrows(JMSException.class, () -> own.createSharedDurableConsumer(topic, "results"));
    }

    @Test
    public void theCommandSharesAGlobalSubscriptionWithJms() throws Exception {
        session.createSharedDurableConsumer(topic, "common").close();
        send(session, topic, "for either");
        assertEquals("for either\n",
            ferry("recv", "topic:" + topic.getTopicName(), "--subscription", "common", "--count", "1"));
    }

    @Test
    public void aSubscriberTwoHopsAwayGetsEverythingOnceItIsKnown() throws JMSException {
        MessageConsumer subscriber =
            connect("far", "").createSession().createSharedDurableConsumer(topic, "far-ward");
        do {
            send(session, topic, "probe");
        } while (subscriber.receive(100) == null);
        send(session, topic, "one", "two");
        Message message = next(subscriber);
        while (textOf(message).equals("probe")) {
            message = next(subscriber);
        }
        assertEquals(topic, message.getJMSDestination());
        assertEquals("one", textOf(message));
        expect(subscriber, "two");
    }
}
