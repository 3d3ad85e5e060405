package event

// DNS is one query or response.
type DNS struct {
	Tx uint64
	// ID and Flags are the first two words of the header.
	ID, Flags            uint16
	Questions            []Question
	Answers, Authorities []Record
}

// Question is what a DNS message asks.
type Question struct {
	// Name keeps its letter case, and has no final dot.
	Name []byte
	Type uint16
}

// Record is a DNS resource record.
type Record struct {
	Question
	TTL uint32
	// Data is an address or a name as text, one string of a TXT record, or the bytes
	// of a NULL or SSHFP record. It is nil for other types.
	Data []byte
	SOA  *SOA
	SRV  *SRV
}

// SOA is the start of a zone's authority.
type SOA struct {
	Server, Mailbox                         []byte
	Serial, Refresh, Retry, Expire, Minimum uint32
}

// SRV says where a service is.
type SRV struct {
	Priority, Weight, Port uint16
	Target                 []byte
}

// Type implements Event.
func (*DNS) Type() string { return "dns" }

// TxID implements Event. Each message has its own.
func (d *DNS) TxID() uint64 { return d.Tx }

// IsResponse tells a response from a query.
func (d *DNS) IsResponse() bool { return d.Flags&0x8000 != 0 }

// Opcode returns the kind of query.
func (d *DNS) Opcode() uint8 { return uint8(d.Flags >> 11 & 0xF) }

// Rcode returns the status of a response.
func (d *DNS) Rcode() uint8 { return uint8(d.Flags & 0xF) }
