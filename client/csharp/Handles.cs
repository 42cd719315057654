// Owns libferry's handles. One that is never disposed of is closed by its finalizer, without waiting.
using System;
using System.Runtime.InteropServices;
using static Ferry.Native;

namespace Ferry {

internal abstract class Handle : SafeHandle {
    protected Handle(bool owned = true) : base(IntPtr.Zero, owned) {}

    // Finalizing a connection would close its senders, so each keeps what it came from alive.
    internal Handle Parent { get; set; }

    public override bool IsInvalid => handle == IntPtr.Zero;

    // Unlike Dispose(), this does not wait for other threads' calls, which the library then ends.
    internal Status End(Func<IntPtr, Status> end) {
        IntPtr number;
        lock (this) {
            number = IsClosed ? IntPtr.Zero : handle;
            SetHandleAsInvalid();
        }
        return end(number);
    }

    // A handle is gone after a close, whatever that returns.
    protected sealed override bool ReleaseHandle() {
        Release();
        return true;
    }

    protected abstract Status Release();
}

internal sealed class OptionsHandle : Handle {
    protected override Status Release() => ferry_options_free(handle);
}

internal sealed class ConnectionHandle : Handle {
    protected override Status Release() => ferry_connection_close(handle, 0);
}

internal sealed class SenderHandle : Handle {
    protected override Status Release() => ferry_sender_close(handle, 0);
}

internal sealed class ReceiverHandle : Handle {
    protected override Status Release() => ferry_receiver_close(handle, 0);
}

internal sealed class TransactionHandle : Handle {
    protected override Status Release() => ferry_transaction_rollback(handle, 0);
}

internal sealed class MessageHandle : Handle {
    // The marshaller refuses null, so this stands for NULL.
    internal static readonly MessageHandle None = new MessageHandle();

    public MessageHandle() {}

    internal MessageHandle(IntPtr borrowed) : base(false) {
        SetHandle(borrowed);
    }

    protected override Status Release() => ferry_message_free(handle);
}

}
