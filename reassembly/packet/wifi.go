package packet

// afterWiFi reads an 802.11 header.
func afterWiFi(h header) (next layer, size int) {
	const (
		versionAndType, dataFrame, noData, hasQoS = 0x0F, 0x08, 0x40, 0x80
		betweenStations, protected, ordered       = 0x03, 0x40, 0x80
		isAggregate                               = 0x80
	)
	kind, flags := h.u8(0), h.u8(1)
	if kind&versionAndType != dataFrame || kind&noData != 0 {
		return control, 0
	}
	if size = 24; flags&betweenStations == betweenStations {
		size += 6
	}
	quality := when(kind&hasQoS, h.u8(size))
	size += when(kind&hasQoS, 2+when(flags&ordered, 4))

	// What precedes the LLC header is told by where that is found, since drivers pad headers,
	// and leave the flag and the nonce in frames that they have decrypted.
	for _, at := range [...]int{size, padded(size), size + when(flags&protected, 8), size + 6 + h.u8(size)&3*6} {
		if isSNAP(h.from(at)) {
			return llc, at
		}
		if quality&isAggregate != 0 && isSNAP(h.from(at+subframeHeader)) {
			return aggregate, at
		}
	}
	if flags&protected != 0 {
		return encrypted, size
	}
	return control, size
}

const (
	subframeHeader = 14
	// maxAggregate is the longest 802.11 frame.
	maxAggregate = 11454
)

// decodeSubframes leaves the packets of an aggregate to More.
func (d *Decoder) decodeSubframes(frame *Frame, joined bool) {
	for rest := header(d.subframes[:min(len(d.subframes), maxAggregate)]); len(rest) > subframeHeader; {
		size := min(subframeHeader+rest.u16(12), len(rest))
		p := Packet{Length: uint32(size), Stamp: Stamp{Time: frame.Time}, Port: frame.Port, Joined: joined}
		if d.decodeOutermost(llc, rest[subframeHeader:size], &p) {
			d.more = append(d.more, p)
		}
		rest = rest.from(padded(size))
	}
}
