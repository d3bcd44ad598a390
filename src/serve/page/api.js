// The JSON API, as schemas/api.json describes it.

/** @typedef {{node: string, kind: string}} Named */
/** @typedef {{id: string, timestamp: string, src: string, src_kind: string, dst: string, dst_kind: string, amount: number, declined: boolean, reverses?: string | null, shared?: string[] | null}} Transaction */
/** @typedef {{alert_id: string, timestamp: string, node: string, kind: string, score: number, threshold: number, reasons: string[], similar: string[], transactions: Transaction[]}} Alert */
/** @typedef {{id: number, time: string, by: string, action: string, days?: number, verdict?: number, nodes: string[], kinds: string[], note: string, undone: boolean}} Verdict */
/** @typedef {{case_id: number, status: string, score: number, timestamp: string, nodes: number, node: string, kind: string, reason: string}} Case */
/** @typedef {{timestamp: string, score: number}} Point */
/** @typedef {{timestamp: string, node: string, kind: string, label: number, change: string, support_version: number}} SupportChange */

export class NeedsToken extends Error {}

/**
 * @param {string} path
 * @param {object} [body] With one, the request is a POST.
 */
export async function request(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, {
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  if (response.status === 401) throw new NeedsToken();
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** @type {<T>(path: string, body?: object) => Promise<T>} */
export const fetchJson = async (path, body) => (await request(path, body)).json();
