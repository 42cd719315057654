// Sends and acknowledgements that happen together or not at all.
using System;
using static Ferry.Native;

namespace Ferry {

/// <summary>For one thread at a time. To dispose of it without a commit rolls it back.</summary>
public sealed class Transaction : IDisposable {
    private readonly TransactionHandle handle;

    internal Transaction(TransactionHandle handle) {
        this.handle = handle;
    }

    public void Send(Sender sender, Message message, TimeSpan? timeout = null) =>
        ferry_transaction_send(handle, HandleOf(sender), Message.HandleOf(message), Interop.Wait(timeout))
            .Check();

    /// <summary>See <see cref="Sender.SendFile"/>.</summary>
    public void SendFile(Sender sender, string path, Message fields = null,
                         Action<long, long> progress = null, TimeSpan? timeout = null) =>
        Interop.WithProgress(progress,
                             callback => ferry_transaction_send_file(
                                 handle, HandleOf(sender), fields?.Handle ?? MessageHandle.None,
                                 Interop.Encode(path), Interop.Wait(timeout), callback, IntPtr.Zero));

    public void Accept(Message message) =>
        ferry_transaction_accept(handle, Message.HandleOf(message)).Check();

    /// <summary>
    /// After an OutcomeUnknownException all or nothing has happened; after any other, nothing.
    /// </summary>
    public void Commit(TimeSpan? timeout = null) => Finish(ferry_transaction_commit, Interop.Wait(timeout));

    public void Rollback(TimeSpan? timeout = null) => Finish(ferry_transaction_rollback,
                                                             Interop.Wait(timeout));

    public void Dispose() => handle.End(number => ferry_transaction_rollback(number, Interop.DisposeTimeout));

    private static SenderHandle HandleOf(Sender sender) => Interop.NotNull(sender, nameof(sender)).Handle;

    private void Finish(Func<IntPtr, int, Status> finish, int wait) {
        if (handle.IsClosed) {
            throw new ObjectDisposedException(nameof(Transaction), "it has been committed or rolled back");
        }
        handle.End(number => finish(number, wait)).Check();
    }
}

}
