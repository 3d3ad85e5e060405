package eve

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"weir/reassembly/event"
)

const typeSOA, typeSRV, typeSSHFP = 6, 33, 44

// dns appends the dns object in version 2 of Suricata's format.
func (e *Encoder) dns(d *event.DNS) {
	const reserved = 0x40
	e.object(`,"dns":`, func() {
		e.raw(`,"version":2`)
		if e.number(`,"id":`, int64(d.ID)); d.Flags&reserved != 0 {
			e.raw(`,"z":true`)
		}
		if e.number(`,"opcode":`, int64(d.Opcode())); len(d.Questions) > 0 {
			e.question(&d.Questions[0])
		}
		if d.IsResponse() {
			e.dnsResponse(d)
			return
		}
		e.raw(`,"type":"query"`)
		e.number(`,"tx_id":`, int64(d.Tx))
	})
}

func (e *Encoder) question(q *event.Question) {
	e.text(`,"rrname":`, string(q.Name))
	e.word(`,"rrtype":`, nameOr(recordTypes, q.Type))
}

func (e *Encoder) dnsResponse(d *event.DNS) {
	e.word(`,"type":"answer","flags":`, strconv.FormatUint(uint64(d.Flags), 16))
	e.raw(`,"qr":true`)
	for i, member := range [...]string{`,"aa":true`, `,"tc":true`, `,"rd":true`, `,"ra":true`} {
		if d.Flags&(0x400>>i) != 0 {
			e.raw(member)
		}
	}
	e.word(`,"rcode":`, nameOr(responseCodes, uint16(d.Rcode())))
	e.list(`,"answers":`, len(d.Answers), func(i int) { e.record(&d.Answers[i], true) })
	if len(d.Answers) > 0 {
		e.object(`,"grouped":`, func() { e.grouped(d.Answers) })
	}
	e.list(`,"authorities":`, len(d.Authorities), func(i int) { e.record(&d.Authorities[i], false) })
}

// record leaves out of an authority what the schema allows only in an answer.
func (e *Encoder) record(r *event.Record, isAnswer bool) {
	e.object(",", func() {
		e.question(&r.Question)
		switch e.number(`,"ttl":`, int64(r.TTL)); {
		case !hasData(r):
		case r.Type == typeSOA:
			e.recordData(`,"soa":`, r)
		case r.Type != typeSRV && r.Type != typeSSHFP:
			e.recordData(`,"rdata":`, r)
		case isAnswer && r.Type == typeSRV:
			e.recordData(`,"srv":`, r)
		case isAnswer:
			e.recordData(`,"sshfp":`, r)
		}
	})
}

func hasData(r *event.Record) bool {
	return r.SOA != nil || r.SRV != nil || r.Data != nil && (r.Type != typeSSHFP || len(r.Data) >= 2)
}

func (e *Encoder) grouped(answers []event.Record) {
	done := make([]uint16, 0, 4)
	for i := range answers {
		kind := answers[i].Type
		if !hasData(&answers[i]) || slices.Contains(done, kind) {
			continue
		}
		done = append(done, kind)
		e.word(",", recordTypes[kind])
		e.list(":", len(answers), func(j int) {
			if r := &answers[j]; r.Type == kind && hasData(r) {
				e.recordData(",", r)
			}
		})
	}
}

func (e *Encoder) recordData(key string, r *event.Record) {
	switch r.Type {
	case typeSOA:
		e.object(key, func() {
			e.text(`,"mname":`, string(r.SOA.Server))
			e.text(`,"rname":`, string(r.SOA.Mailbox))
			e.number(`,"serial":`, int64(r.SOA.Serial))
			e.number(`,"refresh":`, int64(r.SOA.Refresh))
			e.number(`,"retry":`, int64(r.SOA.Retry))
			e.number(`,"expire":`, int64(r.SOA.Expire))
			e.number(`,"minimum":`, int64(r.SOA.Minimum))
		})
	case typeSRV:
		e.object(key, func() {
			e.number(`,"priority":`, int64(r.SRV.Priority))
			e.number(`,"weight":`, int64(r.SRV.Weight))
			e.number(`,"port":`, int64(r.SRV.Port))
			e.text(`,"name":`, string(r.SRV.Target))
		})
	case typeSSHFP:
		e.object(key, func() {
			e.field(`,"fingerprint":`, bytes.ReplaceAll(fmt.Appendf(nil, "% x", r.Data[2:]), []byte(" "), []byte(":")))
			e.number(`,"algo":`, int64(r.Data[0]))
			e.number(`,"type":`, int64(r.Data[1]))
		})
	default:
		e.text(key, string(r.Data))
	}
}

func nameOr(names map[uint16]string, number uint16) string {
	if name, ok := names[number]; ok {
		return name
	}
	return strconv.Itoa(int(number))
}

var responseCodes = map[uint16]string{
	0: "NOERROR", 1: "FORMERR", 2: "SERVFAIL", 3: "NXDOMAIN", 4: "NOTIMP", 5: "REFUSED",
	6: "YXDOMAIN", 7: "YXRRSET", 8: "NXRRSET", 9: "NOTAUTH", 10: "NOTZONE",
}

var recordTypes = map[uint16]string{
	1: "A", 2: "NS", 3: "MD", 4: "MF", 5: "CNAME", 6: "SOA", 7: "MB", 8: "MG", 9: "MR", 10: "NULL", 11: "WKS", 12: "PTR",
	13: "HINFO", 14: "MINFO", 15: "MX", 16: "TXT", 17: "RP", 18: "AFSDB", 19: "X25", 20: "ISDN", 21: "RT", 22: "NSAP",
	23: "NSAPPTR", 24: "SIG", 25: "KEY", 26: "PX", 27: "GPOS", 28: "AAAA", 29: "LOC", 30: "NXT", 33: "SRV", 34: "ATMA",
	35: "NAPTR", 36: "KX", 37: "CERT", 38: "A6", 39: "DNAME", 41: "OPT", 42: "APL", 43: "DS", 44: "SSHFP", 45: "IPSECKEY",
	46: "RRSIG", 47: "NSEC", 48: "DNSKEY", 49: "DHCID", 50: "NSEC3", 51: "NSEC3PARAM", 52: "TLSA", 55: "HIP", 59: "CDS",
	60: "CDNSKEY", 65: "HTTPS", 99: "SPF", 249: "TKEY", 250: "TSIG", 254: "MAILA", 255: "ANY", 256: "URI",
}
