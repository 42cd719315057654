// Sends, receives, sends a file, asks and answers. It logs in as $FERRY_USER with $FERRY_PASSWORD.
using System;
using Ferry;

internal static class Messaging {
    private const string Usage =
        "usage: Messaging URL send ADDRESS TEXT | receive QUEUE | send-file ADDRESS PATH" +
        " | request ADDRESS TEXT | reply QUEUE";
    private static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);

    // Returns once the node has the message on its disk.
    private static void Send(Connection connection, string address, string text) {
        using (Sender sender = connection.OpenSender(address)) using (var message = new Message(text)) {
            message.Properties["ward"] = 3;
            sender.Send(message, Patience);
        }
    }

    // Accepts last, so that a crash before then brings the message again.
    private static void Receive(Connection connection, string queue) {
        using (Receiver receiver = connection.OpenReceiver(queue)) using (Message message = Next(receiver)) {
            Console.WriteLine(message.Text);
            message.Accept();
        }
    }

    private static void SendFile(Connection connection, string address, string path) {
        using (Sender sender = connection.OpenSender(address)) {
            sender.SendFile(path, null, (done, total) => Console.Error.WriteLine($"{done} of {total} bytes"),
                            Patience);
        }
    }

    private static void Request(Connection connection, string address, string text) {
        using (Sender sender = connection.OpenSender(address)) using (var request = new Message(text)) using (
            Message reply = sender.Request(request, Patience)) {
            Console.WriteLine(reply.Text);
        }
    }

    private static void Reply(Connection connection, string queue) {
        using (Receiver receiver = connection.OpenReceiver(queue)) using (
            Message request = Next(receiver)) using (var reply = new Message("seen: " + request.Text)) {
            connection.Reply(request, reply, Patience);
            request.Accept();
        }
    }

    private static Message Next(Receiver receiver) => receiver.Receive(Patience) ??
                                                      throw new TimeoutException("no message came in time");

    private static void Run(string[] words) {
        var login = new ConnectionOptions {
            User = Environment.GetEnvironmentVariable("FERRY_USER"),
            Password = Environment.GetEnvironmentVariable("FERRY_PASSWORD"),
        };
        using (Connection connection = Connection.Open(words[0], login)) {
            switch (words[1] + "/" + words.Length) {
                case "send/4":
                    Send(connection, words[2], words[3]);
                    break;
                case "receive/3":
                    Receive(connection, words[2]);
                    break;
                case "send-file/4":
                    SendFile(connection, words[2], words[3]);
                    break;
                case "request/4":
                    Request(connection, words[2], words[3]);
                    break;
                case "reply/3":
                    Reply(connection, words[2]);
                    break;
                default:
                    throw new ArgumentException(Usage);
            }
            connection.Close(Patience);
        }
    }

    private static int Main(string[] words) {
        try {
            Run(words.Length >= 3 ? words : throw new ArgumentException(Usage));
            return 0;
        } catch (Exception failure) {
            Console.Error.WriteLine(failure.Message);
            return 1;
        }
    }
}
