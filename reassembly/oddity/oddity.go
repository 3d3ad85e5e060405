// Package oddity gives stable names to traffic that is malformed or could not be inspected.
package oddity

// Name identifies one kind of oddity. Names are logged, so they never change.
type Name string

// The oddities of reassembly. docs/events.md explains each.
const (
	UnknownLink      Name = "packet.unknown_link_type"
	UnknownEtherType Name = "packet.unknown_ether_type"
	MalformedLink    Name = "packet.malformed_link"
	MalformedIP      Name = "packet.malformed_ip"
	MalformedHeader  Name = "packet.malformed_transport"
	SnapLength       Name = "packet.cut_by_snap_length"
	BadChecksum      Name = "packet.bad_checksum"
	FragmentInvalid  Name = "fragment.invalid"
	FragmentOverlap  Name = "fragment.overlap"
	FragmentsMissing Name = "fragment.incomplete"

	FlowEvicted Name = "flow.evicted"
	FlowShed    Name = "flow.shed"

	Gap             Name = "tcp.gap"
	OverlapConflict Name = "tcp.overlap_conflict"
	OutOfWindow     Name = "tcp.out_of_window"
	ResentUnchecked Name = "tcp.resent_unchecked"
	UrgentData      Name = "tcp.urgent_data"

	HeadTooLarge    Name = "http.head_too_large"
	HeadIncomplete  Name = "http.head_incomplete"
	MalformedField  Name = "http.malformed_header"
	AmbiguousLength Name = "http.ambiguous_length"
	BadChunk        Name = "http.bad_chunk"
	UnexpectedData  Name = "http.unexpected_data"
	NoRequest       Name = "http.request_not_seen"
	TooManyRequests Name = "http.too_many_unanswered"
	RequestTooLarge Name = "http.request_body_too_large"
	Upgraded        Name = "http.upgraded"
	TooManyFiles    Name = "http.too_many_files"
	PartHeadLimit   Name = "http.part_head_too_large"

	BadFrame          Name = "http2.bad_frame"
	BadFields         Name = "http2.bad_header_block"
	CompressedMessage Name = "websocket.compressed"
	NestedTooDeep     Name = "flow.nested_too_deep"
	RangesUnjoined    Name = "file.ranges_not_joined"

	UnknownCoding Name = "file.unknown_coding"
	WrongCoding   Name = "file.wrong_coding"
	SpoolFailed   Name = "file.spool_failed"
)

// Why a file is incomplete.
const (
	FileGap       Name = "file.gap"
	FileCutShort  Name = "file.cut_short"
	FileRange     Name = "file.range"
	FileCorrupt   Name = "file.decode_failed"
	FileExpansion Name = "file.decompression_limit"
)
