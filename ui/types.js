// The server's answers. docs/web.md describes the routes.

/**
 * @typedef {object} Frame
 * @property {string} key stays the same from one recording to the next
 * @property {string} name
 * @property {string} file
 * @property {number} line
 * @property {string} origin
 * @property {boolean} matched by the search
 * @property {boolean} [is_label] it stands for a label's value
 * @property {boolean} [is_standard] it is in its language's own library
 *
 * @typedef {object} Status
 * @property {number} generation 0 until there is a profile
 * @property {string} notice
 *
 * @typedef {object} ProfileInfo
 * @property {string} title
 * @property {{name: string, unit: string}[]} metrics
 * @property {string} default_metric
 * @property {string[]} labels
 * @property {number} duration_ns
 * @property {number} start_unix_ms
 * @property {boolean} has_timeline
 * @property {boolean} has_managed
 * @property {boolean} unfinished
 * @property {boolean} diff
 * @property {Record<string, string>} facts
 * @property {Record<string, number>} tallies
 * @property {string[]} warnings
 * @property {string[]} comments
 * @property {{name: string, count: number, total_ns: number}[]} regions
 *
 * @typedef {object} Totals what every filtered answer starts with
 * @property {string} metric
 * @property {string} unit
 * @property {number} total what percentages are of
 * @property {number} shown what the filters keep
 * @property {number} [base_shown]
 * @property {string[]} notes
 *
 * @typedef {{name: string, value: number}} Share
 * @typedef {{name: string, detail: string, value: number, categories: Share[]}} Process
 * @typedef {Totals & {categories: Share[], processes: Process[], process_count: number}} Summary
 *
 * @typedef {object} FlameNodes columns, with each node before its children
 * @property {string[]} id
 * @property {number[]} parent
 * @property {number[]} frame -1 for the root
 * @property {number[]} start
 * @property {number[]} width
 * @property {number[]} value
 * @property {number[]} self
 * @property {number[]} inlined
 * @property {number[]} base empty unless two profiles are compared
 * @property {number[][]} mix pairs of a category's index and its value, largest first
 *
 * @typedef {Totals & {frames: Frame[], categories: string[], nodes: FlameNodes, matched: number,
 *   pruned: boolean}} Flame
 *
 * @typedef {{frame: Frame, flat: number, cum: number, base_flat?: number, base_cum?: number}} TopRow
 * @typedef {Totals & {rows: TopRow[], count: number}} Top
 *
 * @typedef {object} TreeRow
 * @property {string} id
 * @property {number} depth
 * @property {Frame} [frame] absent from the row that stands for the smallest siblings
 * @property {number} value
 * @property {number} self
 * @property {boolean} inlined
 * @property {boolean} leaf
 * @property {boolean} open
 * @typedef {Totals & {rows: TreeRow[], cut: boolean}} Tree
 *
 * @typedef {{frame: Frame, value: number}} Neighbour
 * @typedef {Totals & {row: TopRow | null, callers: Neighbour[], callees: Neighbour[]}} Peek
 *
 * @typedef {TopRow & {x: number, y: number, width: number, height: number, font: number,
 *   label: string}} GraphNode
 * @typedef {{from: number, to: number, value: number, residual: boolean, inlined: boolean,
 *   points: number[], label: number[]}} GraphEdge
 * @typedef {Totals & {problem?: string, width: number, height: number, count: number,
 *   nodes: GraphNode[], edges: GraphEdge[]}} Graph
 *
 * @typedef {{line: number, text: string | null, flat: number, cum: number}} SourceLine
 * @typedef {{address: string, text: string, file: string, line: number,
 *   own_line: number, flat: number, cum: number, gap: boolean}} Instruction
 * @typedef {Totals & {row: TopRow | null, lines: SourceLine[], source_problem: string,
 *   instructions: Instruction[], code_problem: string}} Source
 *
 * @typedef {{name: string, unit: string, peak: number, least: number,
 *   values: (number | null)[]}} Curve
 * @typedef {{name: string, kind: string, start_ns: number, duration_ns: number, depth: number}} Marker
 * @typedef {object} Track
 * @property {"all" | "process" | "thread" | "markers" | "counter"} kind
 * @property {string} id
 * @property {string} name
 * @property {string} detail
 * @property {boolean} open
 * @property {number} total
 * @property {number} peak
 * @property {{category: string, values: number[]}[]} series
 * @property {number[]} highlight
 * @property {Curve[]} curves
 * @property {Marker[]} markers
 * @typedef {{metric: string, unit: string, from_ns: number, bin_ns: number, bins: number,
 *   first: number, count: number, all: Track, tracks: Track[]}} Timeline
 *
 * @typedef {{name: string, computing: number, communication: number, idle: number}} Member
 * @typedef {{frame: Frame, min: number, mean: number, max: number, slowest: number, saving: number,
 *   values: number[]}} Spread
 * @typedef {Totals & {across: string, member_unit: string, members: Member[], functions: Spread[],
 *   overall: Omit<Spread, "frame" | "values">, idle_is_estimated: boolean, peers: number,
 *   balanced: boolean, is_time: boolean, problem?: string}} Ranks
 *
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {HTMLElement} [tools] shown beside the tabs
 * @property {(profile: ProfileInfo) => Promise<void>} update
 */

export {};
