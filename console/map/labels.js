// Finds room for words on the map. Whoever asks first gets it, so a crowded map names what matters most, and
// more as it is zoomed.

/** @typedef {{x: number, y: number, halfWidth: number, halfHeight: number}} Box */

const HALF_CHARACTER = 3.3;
const HALF_LINE = 7;

export class Labels {
    /** @type {Box[]} */
    #taken;

    /** @param {{x: number, y: number, radius: number}[]} dots that words keep clear of */
    constructor(dots) {
        this.#taken = dots.map(({ x, y, radius }) => ({ x, y, halfWidth: radius, halfHeight: radius }));
    }

    /**
     * The middle of a place by the dot, or null if there is none.
     * @param {string} text
     * @param {{x: number, y: number, radius: number}} dot
     * @param {boolean} insist it may then cover others
     */
    place(text, { x, y, radius }, insist) {
        const size = { halfWidth: text.length * HALF_CHARACTER + 2, halfHeight: HALF_LINE };
        const [across, down] = [radius + size.halfWidth + 3, radius + HALF_LINE + 3];
        const choices = [
            { x, y: y + down, ...size },
            { x: x + across, y, ...size },
            { x: x - across, y, ...size },
            { x, y: y - down, ...size },
        ];
        const found = choices.find((box) => !this.#taken.some((other) => overlap(box, other)));
        const chosen = found ?? (insist ? choices[0] : null);
        if (chosen) {
            this.#taken.push(chosen);
        }
        return chosen;
    }
}

/** @type {(a: Box, b: Box) => boolean} */
const overlap = (a, b) =>
    Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < a.halfHeight + b.halfHeight;
