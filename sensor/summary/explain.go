package summary

import (
	"maps"

	"weir/reassembly/oddity"
	"weir/sensor/pipeline"
)

type meaning struct {
	// inspected is set if nothing was lost.
	inspected bool
	// routine is set for what nearly every capture has, which a summary leaves out.
	routine bool
	text    string
}

func lost(text string) meaning { return meaning{text: text} }
func odd(text string) meaning  { return meaning{inspected: true, text: text} }

func routine(text string) meaning { return meaning{inspected: true, routine: true, text: text} }

// meanings holds the tables of all the explain files.
var meanings = map[oddity.Name]meaning{}

func learn(table map[oddity.Name]meaning) { maps.Copy(meanings, table) }

func init() { learn(trafficMeanings) }

var trafficMeanings = map[oddity.Name]meaning{
	pipeline.CaptureCutShort: lost("a capture ends inside a record"),
	pipeline.CaptureDamaged:  lost("a capture could not be read past a damaged record"),
	pipeline.HealthOmitted:   odd("lines left out of health.json in a flood; what they tell of is counted"),

	oddity.UnknownLink:      lost("packets of a link type that is not decoded"),
	oddity.UnknownEtherType: lost("frames of an EtherType that is not decoded"),
	oddity.MalformedLink:    lost("frames too short for their link header"),
	oddity.MalformedIP:      lost("packets with a broken IP header"),
	oddity.MalformedHeader:  lost("packets with a broken TCP, UDP or ICMP header"),
	oddity.SnapLength:       lost("packets that the capture kept only the start of"),
	oddity.BadChecksum:      routine("SYNs with a wrong checksum, as offloading leaves them; their flows were read"),
	oddity.FragmentInvalid:  lost("IP fragments that are empty, nested or past 64 KiB"),
	oddity.FragmentOverlap:  lost("IP fragments that overlap; only the first was used"),
	oddity.FragmentsMissing: lost("datagrams whose fragments did not all come"),

	oddity.FlowEvicted:     lost("flows ended early to stay within the memory budget"),
	oddity.FlowShed:        lost("packets of new flows that were passed over to keep up"),
	oddity.NestedTooDeep:   lost("conversations nested more than six deep"),
	oddity.Gap:             lost("places where stream data is missing from the capture"),
	oddity.OverlapConflict: lost("segments that contradict earlier ones, which suggests evasion"),
	oddity.OutOfWindow:     lost("segments far outside their stream, or after its end"),
	oddity.ResentUnchecked: routine("segments that came again, as after ordinary loss, and were not compared with their first copy"),
	oddity.UrgentData:      lost("segments with an urgent byte, which a receiver may take out or leave in"),

	oddity.HeadTooLarge:    lost("heads over 1 MiB or 10,000 fields; the start was judged"),
	oddity.HeadIncomplete:  lost("heads that break off; the start was judged"),
	oddity.MalformedField:  odd("header lines without a proper name, or that receivers read differently"),
	oddity.AmbiguousLength: odd("messages with an invalid length, or more than one"),
	oddity.BadChunk:        lost("chunked bodies with broken framing"),
	oddity.UnexpectedData:  lost("places where something else stood instead of a message"),
	oddity.NoRequest:       lost("responses that could not be paired with a request"),
	oddity.TooManyRequests: odd("requests logged without a response, as 256 more were waiting"),
	oddity.RequestTooLarge: lost("request bodies of which only the first 8 MiB and the last 64 KiB were judged"),
	oddity.Upgraded:        lost("tunnels, upgrades and WebSockets that carry no known protocol"),
	oddity.TooManyFiles:    lost("uploads whose files after the first 2,048 were not carved"),
	oddity.PartHeadLimit:   odd("multipart headers over 64 KiB; the rest was taken as content"),

	oddity.BadFrame:          lost("HTTP/2 frames too short for their padding or priority"),
	oddity.BadFields:         lost("HTTP/2 header blocks that could not be decoded to their end"),
	oddity.CompressedMessage: lost("compressed WebSocket messages that could not be inflated"),

	pipeline.VerdictLate:   odd("verdicts that came too late to decide on forwarding"),
	pipeline.ResumeBlocked: odd("ranges that were blocked because their download had been"),

	oddity.UnknownCoding:  lost("bodies in a coding that is not known"),
	oddity.WrongCoding:    odd("bodies that were not in their declared coding, and were taken as they are"),
	oddity.SpoolFailed:    lost("large bodies that did not fit on the log folder's disk"),
	oddity.FileGap:        lost("files with missing bytes, whose hashes cannot match"),
	oddity.FileCutShort:   lost("files whose end is missing, whose hashes cannot match"),
	oddity.FileRange:      odd("ranges of larger files, each judged as far as it goes"),
	oddity.RangesUnjoined: lost("downloads whose ranges did not all come, so that their hashes are not known"),
	oddity.FileCorrupt:    lost("files whose compressed data breaks off"),
	oddity.FileExpansion:  lost("files that expand past the decompression limit"),
	pipeline.StoreFailed:  odd("files that could not be written to the file store"),
}

func explain(name string) meaning { return meanings[oddity.Name(name)] }
