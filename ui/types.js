// The server's answers. docs/web.md describes the routes.

/**
 * @typedef {object} Frame
 * @property {string} key leads to it, or to the nearest frame, in later recordings too
 * @property {string} name
 * @property {string} file
 * @property {number} line
 * @property {string} origin
 * @property {boolean} matched by the search
 * @property {boolean} [is_label] it stands for a label's value
 * @property {string} [caption] what to show for a line or a file
 * @property {boolean} [is_spawn] it joins a task's stack to its spawner's
 * @property {boolean} [is_standard] it is in its language's own library
 *
 * @typedef {object} Status
 * @property {number} generation 0 until there is a profile
 * @property {string} notice
 *
 * @typedef {object} ProfileInfo
 * @property {string} title
 * @property {{name: string, unit: string, has_timeline: boolean}[]} metrics
 * @property {string} default_metric
 * @property {string[]} labels
 * @property {number} duration_ns
 * @property {number} start_unix_ms
 * @property {boolean} has_timeline
 * @property {boolean} has_managed
 * @property {boolean} has_signatures
 * @property {boolean} has_files
 * @property {boolean} has_spawners
 * @property {boolean} has_memory
 * @property {boolean} has_previous this recording replaced one, which `compare=previous` is
 * @property {Record<string, string>} aliases for a tag filter with a pid or tid, one without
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
 * @property {number} [base_shown] in a comparison, each value NAME has base_NAME and NAME_noise
 * @property {boolean} [shown_noise]
 * @property {string[]} notes
 *
 * @typedef {{name: string, value: number}} Share
 * @typedef {{name: string, detail: string, value: number, categories: Share[]}} Process
 * @typedef {Totals & {categories: Share[], processes: Process[], process_count: number,
 *   from_ns: number, to_ns: number, run_cpu_ns: number, base_categories?: Share[], scale?: number,
 *   faults?: string[], knows_noise?: boolean, sampling?: {quantum: number, whole: number}[]}} Summary
 *
 * @typedef {Totals & {count: number, is_regex: boolean, matched: number, base_matched?: number,
 *   at_least?: boolean}} Search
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
 * @property {number[]} base this and the next three are empty unless two profiles are compared
 * @property {number[]} base_self
 * @property {number[]} noise
 * @property {number[]} self_noise
 * @property {number[][]} mix pairs of a category's index and its value, largest first
 *
 * @typedef {Totals & {frames: Frame[], categories: string[], nodes: FlameNodes, matched: number,
 *   pruned: boolean}} Flame
 *
 * @typedef {{frame: Frame, flat: number, cum: number, base_flat?: number, base_cum?: number,
 *   flat_noise?: boolean, cum_noise?: boolean, flat_margin?: number | null,
 *   cum_margin?: number | null, flat_ratios?: (number | null)[],
 *   cum_ratios?: (number | null)[]}} TopRow
 * @typedef {Totals & {rows: TopRow[], count: number,
 *   ratios: {metric: string, scaled: boolean}[]}} Top
 *
 * @typedef {object} TreeRow
 * @property {string} id
 * @property {number} depth
 * @property {Frame} [frame] absent from the row that stands for the smallest siblings
 * @property {number} value
 * @property {number} self
 * @property {number} [base_value]
 * @property {number} [base_self]
 * @property {boolean} [value_noise]
 * @property {boolean} [self_noise]
 * @property {boolean} inlined
 * @property {boolean} leaf
 * @property {boolean} open
 * @typedef {Totals & {rows: TreeRow[], cut: boolean, to_toggle: string[]}} Tree
 *
 * @typedef {{frame: Frame, value: number, base_value?: number, value_noise?: boolean}} Neighbour
 * @typedef {Totals & {row: TopRow | null, callers: Neighbour[], callees: Neighbour[]}} Peek
 *
 * @typedef {TopRow & {x: number, y: number, width: number, height: number, font: number,
 *   label: string}} GraphNode
 * @typedef {{from: number, to: number, value: number, residual: boolean, inlined: boolean,
 *   points: number[], label: number[]}} GraphEdge
 * @typedef {Totals & {problem?: string, width: number, height: number, count: number,
 *   nodes: GraphNode[], edges: GraphEdge[]}} Graph
 *
 * @typedef {{line: number, text: string | null, flat: number, cum: number,
 *   causes: Share[]}} SourceLine
 * @typedef {{address: string, text: string, file: string, line: number,
 *   own_line: number, flat: number, cum: number, gap: boolean}} Instruction
 * @typedef {Share & {line: number}} LineLabel
 * @typedef {{first_line: number, last_line: number, value: number, shape: string,
 *   instructions: number, mix: Record<string, number>, text: string}} Loop
 * @typedef {{file: string, lines: SourceLine[], source_problem: string, doubt: string,
 *   instructions: Instruction[], code_problem: string, loops: Loop[], callees: LineLabel[],
 *   types: LineLabel[]}} SourceSide
 * @typedef {Totals & SourceSide & {row: TopRow | null, base?: SourceSide,
 *   pairs?: {old: number | null, new: number | null, noise: boolean}[]}} Source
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
 * @property {{category: string, values: number[], highlight: number[]}[]} series
 * @property {number[]} highlight
 * @property {Curve[]} curves
 * @property {Marker[]} markers
 * @typedef {{metric: string, unit: string, from_ns: number, bin_ns: number, bins: number,
 *   first: number, count: number, left_out: number, all: Track, tracks: Track[]}} Timeline
 *
 * @typedef {{name: string, computing: number, communication: number, idle: number}} Member
 * @typedef {{frame: Frame, min: number, mean: number, max: number, slowest: number, saving: number,
 *   values: number[], base_max?: number, max_noise?: boolean}} Spread
 * @typedef {Totals & {across: string, member_unit: string, members: Member[], functions: Spread[],
 *   overall: Omit<Spread, "frame" | "values">, idle_is_estimated: boolean, peers: number,
 *   balanced: boolean, is_time: boolean, problem?: string, member_metric: string,
 *   base?: Ranks}} Ranks
 *
 * @typedef {{code: string, file: string, line: number, function: string, key: string,
 *   value: number, unit: string, share: number, whole: string, text: string, advice: string,
 *   evidence: {kind: string, metric: string, by: string, from_ns: number, to_ns: number}}} Finding
 * @typedef {{findings: Finding[], notes: string[], unchecked: {code: string, remedy: string}[],
 *   is_empty: boolean}} Findings
 *
 * @typedef {Share & {category?: string, detail?: string, key?: string, line?: number}} ListRow
 * @typedef {{name: string, metric: string, unit: string, total: number, sum: number,
 *   count: number, rows: ListRow[]}} List
 * @typedef {{lists: List[]}} Lists
 *
 * @typedef {{time_ns: number, resident: number, parts: Record<string, number>}} Moment
 * @typedef {{name: string, peak: Moment, end: Moment, curve: number[][],
 *   heap_curve: number[][], part_curves: Record<string, number[][]>}} Resident
 * @typedef {{name: string, file: string, line: number, key: string, type: string, holder: string,
 *   at_peak: number, at_end: number, bytes_per_second: number}} Keeper
 * @typedef {{processes: Resident[], tree_peak: Moment | null, parts: {key: string, title: string}[],
 *   lines: Keeper[], types: Keeper[], holders: Keeper[], peak_total: number, end_total: number,
 *   notes: string[]}} Memory
 *
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {HTMLElement} [tools] shown beside the tabs
 * @property {(profile: ProfileInfo, entered: boolean) => Promise<void>} update `entered` when
 *   another view was shown last
 */

export {};
