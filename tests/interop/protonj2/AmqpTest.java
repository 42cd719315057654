import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.protonj2.client.Client;
import org.apache.qpid.protonj2.client.ClientOptions;
import org.apache.qpid.protonj2.client.Connection;
import org.apache.qpid.protonj2.client.ConnectionOptions;
import org.apache.qpid.protonj2.client.Delivery;
import org.apache.qpid.protonj2.client.DistributionMode;
import org.apache.qpid.protonj2.client.Message;
import org.apache.qpid.protonj2.client.Receiver;
import org.apache.qpid.protonj2.client.ReceiverOptions;
import org.apache.qpid.protonj2.client.Sender;
import org.apache.qpid.protonj2.client.Session;
import org.apache.qpid.protonj2.client.exceptions.ClientException;
import org.apache.qpid.protonj2.types.Symbol;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.Timeout;

/** JMS 2's features as another client asks for them on the wire, without JMS's own conventions. */
public final class AmqpTest {
    private static final long PATIENCE_SECONDS = 90;

    @Rule public final Timeout deadline = Timeout.seconds(2 * PATIENCE_SECONDS);

    private final Client client = Client.create(new ClientOptions().id("laboratory"));
    private Connection connection;

    @Before
    public void connect() throws ClientException {
        ConnectionOptions login =
            new ConnectionOptions().user("app").password(System.getProperty("ferry.password"));
        connection = client.connect("127.0.0.1", Integer.getInteger("ferry.near.port"), login);
    }

    @After
    public void close() {
        client.close();
    }

    private void send(String address, Message<String> message) throws ClientException {
        try (Sender sender = connection.openSender(address)) {
            assertTrue(sender.send(message.durable(true)).awaitSettlement().remoteState().isAccepted());
        }
    }

    private static Delivery next(Receiver receiver) throws ClientException {
        Delivery delivery = receiver.receive(PATIENCE_SECONDS, TimeUnit.SECONDS);
        assertNotNull("no message came", delivery);
        return delivery;
    }

    private static ReceiverOptions byHand() {
        return new ReceiverOptions().creditWindow(0);
    }

    /** The bodies of all that the node has for a receiver that was opened byHand(). */
    private static List<Object> drain(Receiver receiver) throws Exception {
        receiver.addCredit(100).drain().get();
        List<Object> bodies = new ArrayList<>();
        for (Delivery delivery = receiver.tryReceive(); delivery != null; delivery = receiver.tryReceive()) {
            bodies.add(delivery.message().body());
        }
        return bodies;
    }

    @Test
    public void aTransactionMovesAMessage() throws Exception {
        send("q1", Message.create("order"));
        Session session = connection.openSession();
        Receiver receiver = session.openReceiver("q1");
        Sender sender = session.openSender("q2");
        session.beginTransaction();
        sender.send(next(receiver).message());
        session.rollbackTransaction();
        session.beginTransaction();
        Message<Object> again = next(receiver).message();
        assertEquals(1, again.deliveryCount());
        sender.send(again);
        session.commitTransaction();
        session.close();
        assertEquals(List.of(), drain(connection.openReceiver("q1", byHand())));
        assertEquals(List.of("order"), drain(connection.openReceiver("q2", byHand())));
    }

    @Test
    public void detachingKeepsADurableSubscriptionAndClosingEndsIt() throws Exception {
        connection.openDurableReceiver("topic:lab.*", "results").openFuture().get().detach();
        send("topic:lab.blood", Message.create("kept"));
        Receiver receiver = connection.openDurableReceiver("topic:lab.*", "results", byHand());
        assertEquals(List.of("kept"), drain(receiver));
        receiver.close();
        send("topic:lab.blood", Message.create("for nobody"));
        assertEquals(List.of(), drain(connection.openDurableReceiver("topic:lab.*", "results", byHand())));
    }

    @Test
    public void receiversShareASubscriptionByTheirLinksNames() throws Exception {
        List<Receiver> receivers = new ArrayList<>();
        for (String name : List.of("workers|1", "workers|2")) {
            ReceiverOptions options = byHand().linkName(name);
            options.sourceOptions().capabilities("topic", "shared");
            receivers.add(connection.openReceiver("jobs", options).openFuture().get());
        }
        send("topic:jobs", Message.create("once"));
        assertEquals(List.of("once"), drain(receivers.get(1)));
        assertEquals(List.of(), drain(receivers.get(0)));
    }

    @Test
    public void aBrowserSelectsAndTakesNothing() throws Exception {
        send("q3", Message.create("other").property("ward", 2));
        send("q3", Message.create("wanted").property("ward", 3));
        ReceiverOptions options = byHand();
        options.sourceOptions()
            .distributionMode(DistributionMode.COPY)
            .addFilter("any-key", Symbol.valueOf("apache.org:selector-filter:string"), "ward > 2");
        assertEquals(List.of("wanted"), drain(connection.openReceiver("q3", options)));
        assertEquals(List.of("other", "wanted"), drain(connection.openReceiver("q3", byHand())));
    }

    @Test
    public void aDynamicReceiverGetsReplies() throws Exception {
        Receiver replies = connection.openDynamicReceiver();
        send(replies.address(), Message.create("reply"));
        assertEquals("reply", next(replies).message().body());
    }

    @Test
    public void aDelayedMessageLetsOthersPass() throws Exception {
        send("q4", Message.create("in an hour").annotation("x-opt-delivery-delay", 3_600_000L));
        send("q4", Message.create("now"));
        assertEquals(List.of("now"), drain(connection.openReceiver("q4", byHand())));
    }

    @Test
    public void whatIsUndeliverableHereGoesToAnotherReceiver() throws Exception {
        send("q5", Message.create("not for the first"));
        Receiver first = connection.openReceiver("q5", byHand().autoAccept(false)).addCredit(1);
        next(first).modified(true, true);
        assertEquals(List.of(), drain(first));
        assertEquals(1, next(connection.openReceiver("q5")).message().deliveryCount());
    }
}
