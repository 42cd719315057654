// A message's bytes, for the eye.

const HEX_ROW = 16;
const CONTROL_PICTURES = 0x2400;

/** @param {string} base64 */
export function decodeBase64(base64) {
    return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

/**
 * HL7 ends its lines with a bare CR. Other characters that would be invisible, or would reorder their
 * neighbours, are shown for what they are.
 * @param {Uint8Array} bytes
 * @param {string} charset
 */
export function asText(bytes, charset) {
    const text = new TextDecoder(charset).decode(bytes).replace(/\r\n?/g, "\n");
    return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
        const number = character.charCodeAt(0);
        return number < 0x20
            ? String.fromCharCode(CONTROL_PICTURES + number)
            : `<U+${hex(number, 4).toUpperCase()}>`;
    });
}

/**
 * @param {Uint8Array} bytes
 * @param {number} offset of the first of them in the body
 */
export function asHex(bytes, offset) {
    const rows = [];
    for (let at = 0; at < bytes.length; at += HEX_ROW) {
        const row = [...bytes.subarray(at, at + HEX_ROW)];
        const digits = row.map((byte) => hex(byte, 2)).join(" ");
        const letters = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "."));
        rows.push(`${hex(offset + at, 8)}  ${digits.padEnd(3 * HEX_ROW)} ${letters.join("")}`);
    }
    return rows.join("\n");
}

/** @type {(number: number, digits: number) => string} */
const hex = (number, digits) => number.toString(16).padStart(digits, "0");
