// Carries texts, times, failures and callbacks between .NET and libferry.
using System;
using System.Runtime.ExceptionServices;
using System.Text;
using System.Threading;
using static Ferry.Native;

namespace Ferry {

/// <summary>The native library that is loaded.</summary>
public static class Library {
    public static string Version => Interop.Decode(ferry_version());

    /// <summary>major * 1000000 + minor * 1000 + patch.</summary>
    public static int VersionNumber => ferry_version_number();

    public static string Describe(Status status) => Interop.Decode(ferry_status_text(status));
}

internal static class Interop {
    // It throws, where the usual one would put a question mark into a patient's name.
    internal static readonly Encoding StrictUtf8 = new UTF8Encoding(false, true);

    // How long Dispose() waits for the node, in milliseconds.
    internal const int DisposeTimeout = 30000;

    private const int Forever = -1;

    internal static void Check(this Status status, long ticket = 0) {
        if (status == Status.Ok) {
            return;
        }
        string why = Decode(ferry_last_error());
        throw status == Status.OutcomeUnknown ? new OutcomeUnknownException(why, ticket)
                                              : new FerryException(status, why, ticket);
    }

    internal static T NotNull<T>(T argument, string name)
        where T : class {
        if (argument == null) {
            throw new ArgumentNullException(name);
        }
        return argument;
    }

    // Not the marshaller's own conversion, which on Windows is to the machine's code page.
    internal static byte[] Encode(string text) {
        if (text != null && text.IndexOf('\0') >= 0) {
            throw new ArgumentException("a text cannot hold a zero character; send such a body as bytes");
        }
        return text == null ? null : StrictUtf8.GetBytes(text + '\0');
    }

    // The text lives only as long as its owner.
    internal static string Decode(IntPtr text, Handle owner = null) {
        var bytes = new byte[128];
        int length;
        while (ferry_copy_text(text, bytes, bytes.Length, out length) == Status.ShortBuffer) {
            bytes = new byte[length + 1];
        }
        GC.KeepAlive(owner);
        return Encoding.UTF8.GetString(bytes, 0, length);
    }

    // Rounded up, since 0 means something else than a short time.
    internal static long Milliseconds(TimeSpan time) {
        if (time < TimeSpan.Zero && time != Timeout.InfiniteTimeSpan) {
            throw new ArgumentOutOfRangeException(nameof(time), time, "a time cannot be negative");
        }
        return (long)Math.Ceiling(time.TotalMilliseconds);
    }

    internal static int Wait(TimeSpan? timeout) {
        long milliseconds = timeout.HasValue ? Milliseconds(timeout.Value) : Forever;
        return milliseconds > int.MaxValue ? Forever : (int)milliseconds;
    }

    // No exception may cross the library, so one from `progress` cancels the call and is thrown afterwards.
    // If it came too late to cancel, the call's own outcome counts.
    internal static void WithProgress(Action<long, long> progress, Func<ProgressCallback, Status> call) {
        ExceptionDispatchInfo thrown = null;
        ProgressCallback callback = (context, done, total) => {
            try {
                progress?.Invoke(done, total);
                return 0;
            } catch (Exception exception) {
                thrown = ExceptionDispatchInfo.Capture(exception);
                return 1;
            }
        };
        Status status = call(callback);
        if (status == Status.Cancelled) {
            thrown?.Throw();
        }
        status.Check();
    }
}

}
