// A long list that the node gives a page at a time, each of which names the next.

import { watch } from "../model/feed.js";
import { t } from "../texts/language.js";
import { h } from "./dom.js";
import { button } from "./parts.js";

const REFRESH_SECONDS = 4;

/** @template Data */
export class Paging {
    /** @type {string[]} */
    #cursors = [];

    /** @param {(cursor: string | undefined) => Promise<Data>} load */
    constructor(load) {
        this.feed = watch(() => load(this.#cursors.at(-1)), REFRESH_SECONDS);
    }

    /** Back to the first page, as when the question has changed. */
    restart() {
        return this.#turn([]);
    }

    /** @param {string[]} cursors */
    #turn(cursors) {
        this.#cursors = cursors;
        return this.feed.restart();
    }

    /** @param {string | null} next */
    controls(next) {
        const cursors = this.#cursors;
        return (
            (next !== null || cursors.length > 0) &&
            h(
                "footer",
                null,
                h("small", null, t("Page {number}", { number: cursors.length + 1 })),
                cursors.length > 0 && button(t("Previous"), () => this.#turn(cursors.slice(0, -1))),
                next !== null && button(t("Next"), () => this.#turn([...cursors, next])),
            )
        );
    }
}
