// Where the user is: #/queue?node=hub&queue=orders. Every view has such an address, to keep or to pass on.

/** @typedef {{page: string, node: string, query: URLSearchParams}} Route */
/** @typedef {{title: string, parent?: {title: string, href: string}, view: () => import("./dom.js").View}} Page */

/**
 * @param {string} page
 * @param {Record<string, string | null | undefined>} members
 */
export function href(page, members = {}) {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(members)) {
        if (value) {
            query.set(name, value);
        }
    }
    return `#/${page}${String(query) && "?"}${query}`;
}

/**
 * @param {string} home the node that is meant if the address names none
 * @returns {Route}
 */
export function currentRoute(home) {
    const [, page, members] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
    const query = new URLSearchParams(members);
    return { page: page || "overview", node: query.get("node") ?? home, query };
}

/**
 * Puts what was chosen within a page into its address, without opening it anew.
 * @param {Record<string, string>} members
 */
export function remember(members) {
    const { page, query } = currentRoute("");
    history.replaceState(null, "", href(page, { ...Object.fromEntries(query), ...members }));
}
