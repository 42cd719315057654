// A message's properties, as a collection.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using static Ferry.Native;

namespace Ferry {

/// <summary>
/// What selectors can test. A value reads as a string, a long, a double or a bool; another client's type,
/// such as a UUID, reads as a string.
/// </summary>
public sealed class MessageProperties : IReadOnlyCollection<KeyValuePair<string, object>> {
    private readonly MessageHandle message;

    internal MessageProperties(MessageHandle message) {
        this.message = message;
    }

    public int Count {
        get {
            ferry_property_count(message, out int count).Check();
            return count;
        }
    }

    /// <summary>Null if there is no such property. To set null removes it.</summary>
    public object this[string name] {
        get {
            return this.FirstOrDefault(property => property.Key == name).Value;
        }
        set {
            Set(Interop.Encode(name), value).Check();
        }
    }

    public IEnumerator<KeyValuePair<string, object>> GetEnumerator() {
        for (int index = 0; index < Count; index++) {
            IntPtr text;
            PropertyType type;
            ferry_property_at(message, index, out text, out type).Check();
            string name = Interop.Decode(text, message);
            yield return new KeyValuePair<string, object>(name, Get(Interop.Encode(name), type));
        }
    }

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    private object Get(byte[] name, PropertyType type) {
        if (type == PropertyType.Real) {
            ferry_property_get_real(message, name, out double real).Check();
            return real;
        }
        if (type == PropertyType.Number || type == PropertyType.Flag) {
            ferry_property_get_number(message, name, out long number).Check();
            return type == PropertyType.Flag ? (object)(number != 0) : number;
        }
        ferry_property_get_text(message, name, out IntPtr text).Check();
        return Interop.Decode(text, message);
    }

    private Status Set(byte[] name, object value) {
        if (value == null) {
            Status removed = ferry_property_remove(message, name);
            return removed == Status.NotFound ? Status.Ok : removed;
        }
        if (value is string) {
            return ferry_property_set_text(message, name, Interop.Encode((string)value));
        }
        if (value is bool) {
            return ferry_property_set_flag(message, name, Convert.ToInt32((bool)value));
        }
        CultureInfo culture = CultureInfo.InvariantCulture;
        if (value is double || value is float) {
            return ferry_property_set_real(message, name, Convert.ToDouble(value, culture));
        }
        TypeCode code = Convert.GetTypeCode(value);
        if (code >= TypeCode.SByte && code <= TypeCode.UInt64) {
            return ferry_property_set_number(message, name, Convert.ToInt64(value, culture));
        }
        throw new ArgumentException(
            $"a property is a string, an integer, a double or a bool, not {value.GetType()}");
    }
}

}
