// Receives from one queue or subscription.
using System;
using System.Runtime.ExceptionServices;
using static Ferry.Native;

namespace Ferry {

/// <summary>For one thread at a time. What is not settled when it closes goes back to the queue.</summary>
public sealed class Receiver : Endpoint {
    private readonly ReceiverHandle handle;

    internal Receiver(ReceiverHandle handle) : base(handle, ferry_receiver_close) {
        this.handle = handle;
    }

    /// <summary>For a temporary queue: where others can send to it.</summary>
    public string Address {
        get {
            ferry_receiver_address(handle, out IntPtr address).Check();
            return Interop.Decode(address, handle);
        }
    }

    /// <summary>
    /// The next message, for the caller to settle and dispose of, or null if none came in time.
    /// </summary>
    public Message Receive(TimeSpan? timeout = null) {
        Status status = ferry_receive(handle, Interop.Wait(timeout), out MessageHandle message);
        if (status == Status.TimedOut) {
            message.Dispose();
            return null;
        }
        status.Check();
        message.Parent = handle;
        return new Message(message);
    }

    /// <summary>
    /// Calls the handler with each message, on this thread; the message lasts for that call. Returns true
    /// when the handler says Stop, and false once none has come for the timeout. If the handler throws, its
    /// message goes back to the queue, and the exception comes out of this call.
    /// </summary>
    public bool Listen(Func<Message, Verdict> handler, TimeSpan? timeout = null) {
        Interop.NotNull(handler, nameof(handler));
        ExceptionDispatchInfo thrown = null;
        HandlerCallback callback = (context, borrowed) => {
            try {
                using (var message = new Message(new MessageHandle(borrowed))) {
                    return (int)handler(message);
                }
            } catch (Exception exception) {
                thrown = ExceptionDispatchInfo.Capture(exception);
                return (int)(Verdict.Retry | Verdict.Stop);
            }
        };
        Status status = ferry_listen(handle, callback, IntPtr.Zero, Interop.Wait(timeout));
        thrown?.Throw();
        if (status != Status.TimedOut) {
            status.Check();
        }
        return status == Status.Ok;
    }
}

}
