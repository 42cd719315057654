// A call of libferry that failed.
using System;

namespace Ferry {

/// <summary>A failed call: <see cref="Status"/> is for programs, and Message for people.</summary>
public class FerryException : Exception {
    internal FerryException(Status status, string message, long ticket) : base(message) {
        Status = status;
        Ticket = ticket;
    }

    public Status Status { get; }

    /// <summary>
    /// From <see cref="Sender.Flush"/>: the send that failed, or 0 if it only stopped waiting.
    /// </summary>
    public long Ticket { get; }
}

/// <summary>It may or may not have happened. A send is safe to repeat if its message has a Key.</summary>
public sealed class OutcomeUnknownException : FerryException {
    internal OutcomeUnknownException(string message, long ticket)
        : base(Status.OutcomeUnknown, message, ticket) {}
}

}
