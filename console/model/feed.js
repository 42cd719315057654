// An answer of the node's that is asked for again and again, for as long as its page is shown.

import { redraw } from "../ui/dom.js";

/** @template Data */
export class Feed {
    /** @type {Data | null} the last that came, also while there is an error */
    data = null;
    /** @type {unknown} */
    error = null;
    #load;
    #timer = 0;
    #round = 0;

    /**
     * @param {() => Promise<Data>} load
     * @param {number} seconds from an answer to the next request; Infinity: only on refresh()
     */
    constructor(load, seconds) {
        this.#load = load;
        this.seconds = seconds;
    }

    async refresh() {
        this.stop();
        const round = this.#round;
        const outcome = await this.#load().then(
            (data) => ({ data, error: null }),
            (error) => ({ error }),
        );
        if (round === this.#round) {
            Object.assign(this, outcome);
            if (Number.isFinite(this.seconds)) {
                this.#timer = setTimeout(() => this.refresh(), this.seconds * 1000);
            }
            redraw();
        }
    }

    /** For when the question has changed. */
    restart() {
        this.data = null;
        this.error = null;
        return this.refresh();
    }

    stop() {
        clearTimeout(this.#timer);
        this.#round += 1;
    }
}

/** @type {Feed<any>[]} */
const ofThePage = [];

/**
 * @template Data
 * @param {() => Promise<Data>} load
 */
export function watch(load, seconds = 2) {
    const feed = new Feed(load, seconds);
    ofThePage.push(feed);
    feed.refresh();
    return feed;
}

export function refreshFeeds() {
    for (const feed of ofThePage) {
        feed.refresh();
    }
}

export function dropFeeds() {
    for (const feed of ofThePage.splice(0)) {
        feed.stop();
    }
}
