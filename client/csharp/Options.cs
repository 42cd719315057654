// The settings of connections, senders and receivers. What is left null keeps libferry's default.
using System;
using static Ferry.Native;

namespace Ferry {

public sealed class ConnectionOptions {
    public string User { get; set; }
    public string Password { get; set; }

    /// <summary>The node's CA certificate, for amqps.</summary>
    public string CaFile { get; set; }

    /// <summary>The name that <c>ferry client ls</c> shows.</summary>
    public string Application { get; set; }

    public TimeSpan? ConnectTimeout { get; set; }

    /// <summary>Within ConnectTimeout, try until the node is there.</summary>
    public bool? WaitForNode { get; set; }

    /// <summary>How long to try after the connection is lost. Zero: not at all.</summary>
    public TimeSpan? ReconnectWithin { get; set; }

    /// <summary>The time without a heartbeat that counts as a loss.</summary>
    public TimeSpan? SilenceTimeout { get; set; }

    internal NativeOptions ToNative() => new NativeOptions()
                                             .With(Option.User, User)
                                             .With(Option.Password, Password)
                                             .With(Option.CaFile, CaFile)
                                             .With(Option.Application, Application)
                                             .With(Option.ConnectTimeout, ConnectTimeout)
                                             .With(Option.WaitForNode, WaitForNode)
                                             .With(Option.ReconnectWithin, ReconnectWithin)
                                             .With(Option.SilenceTimeout, SilenceTimeout);
}

public sealed class SenderOptions {
    /// <summary>A send succeeds only once the message is in its destination queue.</summary>
    public bool? AwaitArrival { get; set; }

    /// <summary>The most unanswered messages at a time.</summary>
    public int? Window { get; set; }

    internal NativeOptions ToNative() =>
        new NativeOptions().With(Option.AwaitArrival, AwaitArrival).With(Option.Window, Window);
}

public sealed class ReceiverOptions {
    /// <summary>Take only what matches, such as <c>ward = 3</c>.</summary>
    public string Selector { get; set; }

    /// <summary>The name of a durable subscription, which is made on first use.</summary>
    public string Subscription { get; set; }

    /// <summary>Get copies, and leave the queue as it is.</summary>
    public bool? Browse { get; set; }

    /// <summary>Make a temporary queue. The address must then be null.</summary>
    public bool? Temporary { get; set; }

    /// <summary>How many messages are fetched ahead.</summary>
    public int? Prefetch { get; set; }

    /// <summary>A body of more bytes is streamed.</summary>
    public long? MemoryLimit { get; set; }

    internal NativeOptions ToNative() => new NativeOptions()
                                             .With(Option.Selector, Selector)
                                             .With(Option.Subscription, Subscription)
                                             .With(Option.Browse, Browse)
                                             .With(Option.Temporary, Temporary)
                                             .With(Option.Prefetch, Prefetch)
                                             .With(Option.MemoryLimit, MemoryLimit);
}

internal sealed class NativeOptions : IDisposable {
    internal readonly OptionsHandle Handle;

    internal NativeOptions() {
        ferry_options_new(out Handle).Check();
    }

    internal NativeOptions With(Option option, string text) {
        if (text != null) {
            ferry_options_set_text(Handle, option, Interop.Encode(text)).Check();
        }
        return this;
    }

    internal NativeOptions With(Option option, long? number) {
        if (number.HasValue) {
            ferry_options_set_number(Handle, option, number.Value).Check();
        }
        return this;
    }

    internal NativeOptions With(Option option, bool? flag) {
        return flag.HasValue ? With(option, Convert.ToInt64(flag.Value)) : this;
    }

    internal NativeOptions With(Option option, TimeSpan? time) {
        return time.HasValue ? With(option, Interop.Wait(time)) : this;
    }

    public void Dispose() => Handle.Dispose();
}

}
