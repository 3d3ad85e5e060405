package index

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
	"github.com/zeebo/xxh3"

	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/eve"
)

// event is the part of a line, weir's or Suricata's, that is indexed.
type event struct {
	Timestamp       string `json:"timestamp"`
	Type            string `json:"event_type"`
	FlowID          uint64 `json:"flow_id"`
	Source          string `json:"src_ip"`
	Destination     string `json:"dest_ip"`
	SourcePort      uint16 `json:"src_port"`
	DestinationPort uint16 `json:"dest_port"`
	Protocol        string `json:"proto"`
	// Host is the subject of a line of usage. In Suricata's events it names the sensor.
	Host   string `json:"host"`
	Status string `json:"status"`

	Alert struct {
		Action    string `json:"action"`
		SID       uint32 `json:"signature_id"`
		Signature string `json:"signature"`
		Category  string `json:"category"`
		Severity  int    `json:"severity"`
		Metadata  struct {
			Basis []string `json:"basis"`
			Score []string `json:"score"`
		} `json:"metadata"`
		Context struct {
			Findings []finding `json:"findings"`
		} `json:"context"`
	} `json:"alert"`
	HTTP struct {
		Hostname string `json:"hostname"`
		URL      string `json:"url"`
	} `json:"http"`
	TLS struct {
		SNI string `json:"sni"`
	} `json:"tls"`
	DNS   dnsQuestion `json:"dns"`
	Files []struct {
		Name   string `json:"filename"`
		SHA256 string `json:"sha256"`
	} `json:"files"`
	Flow struct {
		Sent     uint64 `json:"bytes_toserver"`
		Received uint64 `json:"bytes_toclient"`
	} `json:"flow"`
}

// dnsQuestion is in one place in Suricata's alerts, and in another in weir's and in events.
type dnsQuestion struct {
	Name  string `json:"rrname"`
	Query []struct {
		Name string `json:"rrname"`
	} `json:"query"`
}

func (q *dnsQuestion) name() string {
	if len(q.Query) > 0 {
		return q.Query[0].Name
	}
	return q.Name
}

type finding struct {
	Class   string `json:"class"`
	Field   string `json:"field"`
	Excerpt string `json:"excerpt"`
	Episode struct {
		Measures []struct {
			Name string `json:"name"`
		} `json:"measures"`
	} `json:"episode"`
}

// read fills e from a line, whose memory its strings share.
func (e *event) read(line []byte) error {
	// The decoder fills the slices that it finds, and makes room for ten in those that it must make.
	basis, score, findings := emptied(e.Alert.Metadata.Basis), emptied(e.Alert.Metadata.Score), emptied(e.Alert.Context.Findings)
	*e = event{}
	e.Alert.Metadata.Basis, e.Alert.Metadata.Score, e.Alert.Context.Findings = basis, score, findings
	rest, err := json.Parse(line, e, json.ZeroCopy|json.DontMatchCaseInsensitiveStructFields)
	if err == nil && len(rest) > 0 {
		return errUnreadable
	}
	e.Source, e.Destination = canonical(e.Source), canonical(e.Destination)
	return err
}

func emptied[T any](list []T) []T {
	clear(list[:min(len(list)+1, cap(list))]) // a fault may have left one more half filled
	return list[:0]
}

// canonical gives an IPv6 address one spelling. Suricata writes all of its zeros.
func canonical(address string) string {
	if !strings.Contains(address, ":") {
		return address
	}
	if parsed, err := netip.ParseAddr(address); err == nil {
		return parsed.String()
	}
	return address
}

// addressOf drops a zone, which may be any text.
func addressOf(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address.WithZone("")
}

// class returns an alert's class, if models alone raised it.
func (e *event) class() string {
	if basis, findings := e.Alert.Metadata.Basis, e.Alert.Context.Findings; len(basis) == 1 && basis[0] == verdict.BasisModel && len(findings) > 0 {
		return findings[0].Class
	}
	return ""
}

func (e *event) sighting() suppress.Sighting {
	seen := suppress.Sighting{SID: e.Alert.SID, Class: e.class(), Source: addressOf(e.Source), Destination: addressOf(e.Destination)}
	if seen.SetPage(e.HTTP.Hostname, e.HTTP.URL); len(e.Files) > 0 {
		seen.SHA256 = e.Files[0].SHA256
	}
	for _, f := range e.Alert.Context.Findings {
		if f.Field != "" && !slices.Contains(seen.Fields, f.Field) {
			seen.Fields = append(seen.Fields, f.Field)
		}
		for _, measure := range f.Episode.Measures {
			seen.Fields = append(seen.Fields, measure.Name)
		}
	}
	return seen
}

// gist returns the few words by which an alert is told from others of its kind.
func (e *event) gist() string {
	if len(e.Files) > 0 {
		return e.Files[0].Name
	}
	_, query, _ := strings.Cut(e.HTTP.URL, "?")
	if findings := e.Alert.Context.Findings; len(findings) > 0 {
		return cmp.Or(findings[0].Excerpt, query)
	}
	return cmp.Or(query, e.DNS.name())
}

// idOf names an alert by its line, so that a link to it holds in the report, in the console and
// after rotation. JavaScript keeps 48 bits exact.
func idOf(line []byte) uint64 { return xxh3.Hash(line) >> 16 }

// hostKey cannot be taken for a flow's ID, which has at most 63 bits.
func hostKey(address string) uint64 { return xxh3.HashString(address) | 1<<63 }

// millisecondsOf returns the time of an EVE or RFC 3339 timestamp, in milliseconds since 1970.
func millisecondsOf(timestamp string) (float64, error) {
	when, err := eve.ParseTime(timestamp)
	return float64(when.UnixMicro()) / 1e3, err
}
