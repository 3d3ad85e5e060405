package enrich

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"weir/reassembly/http1"
	"weir/reassembly/subject"
)

// envelope is what weir's lines repeat of Suricata's event. Headers and bodies are not among it,
// since they may hold secrets.
type envelope struct {
	Timestamp       string `json:"timestamp"`
	FlowID          uint64 `json:"flow_id"`
	Type            string `json:"event_type"`
	Sensor          string `json:"host,omitempty"`
	Interface       string `json:"in_iface,omitempty"`
	VLAN            []int  `json:"vlan,omitempty"`
	Source          string `json:"src_ip,omitempty"`
	SourcePort      uint16 `json:"src_port,omitempty"`
	Destination     string `json:"dest_ip,omitempty"`
	DestinationPort uint16 `json:"dest_port,omitempty"`
	Protocol        string `json:"proto,omitempty"`
	CommunityID     string `json:"community_id,omitempty"`
	TxID            uint64 `json:"tx_id"`
	App             string `json:"app_proto,omitempty"`
	Direction       string `json:"direction,omitempty"`
}

type httpSummary struct {
	Hostname  string `json:"hostname,omitempty"`
	Port      uint16 `json:"http_port,omitempty"`
	URL       string `json:"url,omitempty"`
	UserAgent string `json:"http_user_agent,omitempty"`
	Forwarded string `json:"xff,omitempty"`
	Referer   string `json:"http_refer,omitempty"`
	Method    string `json:"http_method,omitempty"`
	Protocol  string `json:"protocol,omitempty"`
	Status    int    `json:"status,omitempty"`
}

type fileInfo struct {
	Name   string `json:"filename"`
	State  string `json:"state,omitempty"`
	MD5    string `json:"md5,omitempty"`
	SHA1   string `json:"sha1,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Stored bool   `json:"stored"`
	Size   int64  `json:"size"`
	TxID   uint64 `json:"tx_id"`
}

// event is the part of one of Suricata's events that can be judged.
type event struct {
	envelope
	HTTP struct {
		httpSummary
		Headers []struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		} `json:"request_headers"`
		// Body is in base64. Suricata logs it only with its own alerts.
		Body string `json:"http_request_body"`
	} `json:"http"`
	File fileInfo `json:"fileinfo"`
}

// normalise makes every event name its transaction and direction, and as its source the sender of what is judged.
func (e *event) normalise() {
	switch {
	case e.Type == "fileinfo":
		// It has no direction, so the server is told by its port.
		if e.TxID = e.File.TxID; e.DestinationPort == e.HTTP.Port || e.SourcePort != e.HTTP.Port && e.DestinationPort < e.SourcePort {
			e.Direction = "to_server"
		} else {
			e.Direction = "to_client"
		}
	case e.Direction == "to_client":
		e.Source, e.SourcePort, e.Destination, e.DestinationPort = e.Destination, e.DestinationPort, e.Source, e.SourcePort
		fallthrough
	default:
		e.Direction = "to_server"
	}
	// Suricata ends a URL at its first blank, and takes the rest of the line for the protocol.
	if h := &e.HTTP; strings.Contains(h.Protocol, " ") {
		last := strings.LastIndexByte(h.Protocol, ' ')
		h.URL, h.Protocol = h.URL+" "+h.Protocol[:last], h.Protocol[last+1:]
	}
	if e.Type == "http" {
		e.App = cmp.Or(e.App, "http")
	}
}

// isRequestBody reports whether a file is the whole body of a request, which Suricata names after the path.
func (e *event) isRequestBody() bool {
	return e.HTTP.URL != "" && e.Direction == "to_server" && strings.HasPrefix(e.File.Name, "/")
}

func (e *event) addresses() (source, destination netip.Addr) {
	source, _ = netip.ParseAddr(e.Source)
	destination, _ = netip.ParseAddr(e.Destination)
	return source, destination
}

// loggedBody returns the body that an event holds, or nil.
func (e *event) loggedBody() []byte {
	body, _ := base64.StdEncoding.DecodeString(e.HTTP.Body) // what comes before a fault is still judged
	return body
}

// request rebuilds as much of the request as was logged.
func (e *event) request(body []byte) *subject.Request {
	h := &e.HTTP
	r := &subject.Request{Method: []byte(h.Method), Target: []byte(h.URL), Body: body}
	for _, header := range h.Headers {
		// HTTP/2's pseudo-headers repeat the method, the URL and the host.
		if !strings.HasPrefix(header.Name, ":") {
			r.Headers = append(r.Headers, subject.Header{Name: []byte(header.Name), Value: []byte(header.Value)})
		}
	}
	for _, header := range [...][2]string{{"host", h.Hostname}, {"user-agent", h.UserAgent}, {"referer", h.Referer}, {"x-forwarded-for", h.Forwarded}} {
		if header[1] != "" && subject.Lookup(r.Headers, header[0]) == nil {
			r.Headers = append(r.Headers, subject.Header{Name: []byte(header[0]), Value: []byte(header[1])})
		}
	}
	if kind := subject.Lookup(r.Headers, "content-type"); len(body) > 0 && kind != nil && !bytes.ContainsAny(kind, "\r\n") {
		if parsed := http1.ParseStored(slices.Concat([]byte("POST / HTTP/1.1\nContent-Type: "), kind, []byte("\n\n"), body)); parsed != nil {
			r.Body, r.Parts, r.Residue = parsed.Body, parsed.Parts, parsed.Residue
		}
	}
	return r
}
