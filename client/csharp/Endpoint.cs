// What connections, senders and receivers share: they can be cancelled, and they wait for the node as they
// close.
using System;
using static Ferry.Native;

namespace Ferry {

/// <summary>Any thread may call these, at any time. Wherever a timeout is null, there is no limit.</summary>
public abstract class Endpoint : IDisposable {
    private readonly Handle handle;
    private readonly Func<IntPtr, int, Status> close;

    internal Endpoint(Handle handle, Func<IntPtr, int, Status> close) {
        this.handle = handle;
        this.close = close;
    }

    /// <summary>Until <see cref="Resume"/>, calls that wait end at once, and throw.</summary>
    public void Cancel() => ferry_cancel(handle).Check();

    public void Resume() => ferry_resume(handle).Check();

    /// <summary>
    /// Returns once its sends and acknowledgements are on the node's disk, and throws otherwise.
    /// </summary>
    public void Close(TimeSpan? timeout = null) {
        int wait = Interop.Wait(timeout);
        handle.End(number => close(number, wait)).Check();
    }

    /// <summary>As <see cref="Close"/> with 30 s, but it does not tell whether that worked.</summary>
    public void Dispose() {
        handle.End(number => close(number, Interop.DisposeTimeout));
        GC.SuppressFinalize(this);
    }
}

}
