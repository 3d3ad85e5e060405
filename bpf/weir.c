//go:build ignore

// The kernel's part of weir: which frames reach the sensor's ring, and what becomes of the rest.
// It uses nothing that Linux 5.10 lacks.

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "Apache-2.0";

#define MAX_LINKS 64
#define BUCKETS 8192
#define WAYS 8

#define LOOPBACK_INDEX 1
#define VLAN_TAG_SIZE 4
#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04

// A socket filter returns how many bytes to capture.
#define NOTHING 0
#define WHOLE 0x7fffffff

// The sensor maps these arrays into its memory, so it needs neither a system call nor a privilege to change them.
#define SHARED_ARRAY(name, element, size)       \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_ARRAY);       \
		__uint(map_flags, BPF_F_MMAPABLE);      \
		__uint(max_entries, size);              \
		__type(key, __u32);                     \
		__type(value, element);                 \
	} name SEC(".maps")

struct control {
	// links holds interface indexes by port, or zeros.
	__u32 links[MAX_LINKS];
	__u32 split_by_vlan;
	__u32 fail_closed;
	// A frame costs the inline ring one credit, and one more for each whole 1 << credit_shift bytes.
	__u32 credit_shift;
	// Frames are taken until the monotonic clock passes alive_until, or spent reaches credit.
	__u64 alive_until;
	__u64 credit;
	__u64 spent;
	// These count the frames that were not taken for either reason.
	__u64 stalled;
	__u64 overflowed;
};

struct end {
	// An IPv4 address is in the last word.
	__u32 address[4];
	// This word holds the port, the VLAN and the IP version: see describe.
	__u32 rest;
};

struct flow {
	struct end ends[2];
	__u64 open;
	__u64 packets[2];
	__u64 bytes[2];
	__u64 last;
};

// A bucket holds the hashes of WAYS flows, or zeros, so that most frames cost one cache line.
struct bucket {
	__u32 hashes[WAYS];
};

SHARED_ARRAY(controls, struct control, 1);
SHARED_ARRAY(buckets, struct bucket, BUCKETS);
SHARED_ARRAY(flows, struct flow, BUCKETS * WAYS);

// filters holds the user's capture filter, by port.
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, MAX_LINKS);
	__type(key, __u32);
	__type(value, __u32);
} filters SEC(".maps");

enum fate { UNSEEN, TAKEN, BYPASSED };

// The kernel shows a frame to packet sockets and then, on the same processor, to tc. So take
// leaves its decision here for relay, and each frame is forwarded by exactly one of sensor and kernel.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} fates SEC(".maps");

static __always_inline void *at(void *array, __u32 index) {
	return bpf_map_lookup_elem(array, &index);
}

static __always_inline int load(struct __sk_buff *skb, __u32 offset, void *to, __u32 size) {
	return bpf_skb_load_bytes_relative(skb, offset, to, size, BPF_HDR_START_NET) == 0;
}

// describe fills in the source and destination of a plain TCP segment, and returns its flags.
// For anything else, fragments and extension headers included, it returns -1.
static __always_inline int describe(struct __sk_buff *skb, struct control *control, struct end ends[2]) {
	__u32 version, header_size;
	if (skb->protocol == bpf_htons(ETH_P_IP)) {
		struct iphdr ip = {};
		if (!load(skb, 0, &ip, sizeof ip) || ip.protocol != IPPROTO_TCP || ip.frag_off & bpf_htons(0x3fff))
			return -1;
		ends[0].address[3] = ip.saddr;
		ends[1].address[3] = ip.daddr;
		version = 4;
		header_size = ip.ihl * 4;
	} else if (skb->protocol == bpf_htons(ETH_P_IPV6)) {
		struct ipv6hdr ip = {};
		if (!load(skb, 0, &ip, sizeof ip) || ip.nexthdr != IPPROTO_TCP)
			return -1;
		__builtin_memcpy(ends[0].address, &ip.saddr, sizeof ip.saddr);
		__builtin_memcpy(ends[1].address, &ip.daddr, sizeof ip.daddr);
		version = 6;
		header_size = sizeof ip;
	} else {
		return -1;
	}

	struct {
		__be16 ports[2];
		__u8 unread[9], flags;
	} tcp = {};
	if (!load(skb, header_size, &tcp, sizeof tcp))
		return -1;
	__u32 vlan = control->split_by_vlan && skb->vlan_present ? skb->vlan_tci & 0xfff : 0;
	for (int i = 0; i < 2; i++)
		ends[i].rest = version << 28 | vlan << 16 | bpf_ntohs(tcp.ports[i]);
	return tcp.flags;
}

// hash must agree with its twin in flows.go.
static __always_inline __u32 hash(const struct end *end) {
	__u32 h = end->rest;
	for (int i = 0; i < 4; i++)
		h = (h ^ h >> 15 ^ end->address[i]) * 0x9e3779b1;
	return h ^ h >> 15;
}

static __always_inline int same(const struct end *a, const struct end *b) {
	__u32 difference = a->rest ^ b->rest;
	for (int i = 0; i < 4; i++)
		difference |= a->address[i] ^ b->address[i];
	return !difference;
}

// bypass reports whether the sensor has no use for a frame, and then counts it.
static __always_inline int bypass(struct __sk_buff *skb, struct control *control) {
	struct end ends[2] = {};
	int flags = describe(skb, control, ends);
	if (flags < 0 || flags & (TCP_FIN | TCP_RST))
		return 0;
	__u32 sum = hash(&ends[0]) + hash(&ends[1]), index = sum % BUCKETS;
	struct bucket *bucket = at(&buckets, index);
	if (!bucket)
		return 0;
#pragma unroll
	for (int way = 0; way < WAYS; way++) {
		if (bucket->hashes[way] != (sum | 1))
			continue;
		struct flow *flow = at(&flows, index * WAYS + way);
		if (!flow || !flow->open)
			return 0;
		int onward = same(&ends[0], &flow->ends[0]) && same(&ends[1], &flow->ends[1]);
		if (!onward && !(same(&ends[0], &flow->ends[1]) && same(&ends[1], &flow->ends[0])))
			return 0;
		// A new connection on the same ports must be seen from its first byte.
		if (flags & TCP_SYN) {
			flow->open = 0;
			return 0;
		}
		__u64 size = skb->len + (skb->vlan_present ? VLAN_TAG_SIZE : 0);
		// Without CAP_PERFMON, older verifiers refuse an index that depends on the path. So both sides are added to.
		__sync_fetch_and_add(&flow->packets[0], onward);
		__sync_fetch_and_add(&flow->bytes[0], onward * size);
		__sync_fetch_and_add(&flow->packets[1], !onward);
		__sync_fetch_and_add(&flow->bytes[1], !onward * size);
		flow->last = bpf_ktime_get_ns();
		return 1;
	}
	return 0;
}

static __always_inline int port_of(struct __sk_buff *skb, struct control *control) {
	__u32 index = skb->ifindex;
#pragma unroll
	for (int port = 0; port < MAX_LINKS; port++)
		if (control->links[port] == index)
			return port;
	return -1;
}

// tap is the socket filter of a passive sensor.
SEC("socket")
int tap(struct __sk_buff *skb) {
	struct control *control = at(&controls, 0);
	// Loopback shows each frame twice.
	if (!control || (skb->ifindex == LOOPBACK_INDEX && skb->pkt_type == PACKET_OUTGOING))
		return NOTHING;
	int port = port_of(skb, control);
	if (port < 0 || bypass(skb, control))
		return NOTHING;
	bpf_tail_call(skb, &filters, port); // returns only if there is no filter
	return WHOLE;
}

// take is the socket filter of an inline sensor. It takes the frames that the sensor is sure to have room and time for.
SEC("socket")
int take(struct __sk_buff *skb) {
	struct control *control = at(&controls, 0);
	__u32 *fate = at(&fates, 0);
	if (!control || !fate || (skb->ifindex != control->links[0] && skb->ifindex != control->links[1]))
		return NOTHING;
	*fate = UNSEEN;
	if (bypass(skb, control)) {
		*fate = BYPASSED;
	} else if (!control->fail_closed && bpf_ktime_get_ns() > control->alive_until) {
		__sync_fetch_and_add(&control->stalled, 1);
	} else if (control->spent >= control->credit) {
		__sync_fetch_and_add(&control->overflowed, 1);
	} else {
		__sync_fetch_and_add(&control->spent, 1 + (skb->len >> control->credit_shift));
		*fate = TAKEN;
		return WHOLE;
	}
	return NOTHING;
}

// relay runs at tc's ingress of both inline links, and outlives the sensor. Once its socket is gone, every frame is UNSEEN.
SEC("tc")
int relay(struct __sk_buff *skb) {
	struct control *control = at(&controls, 0);
	__u32 *pending = at(&fates, 0);
	if (!control || !pending)
		return TC_ACT_SHOT;
	enum fate fate = *pending;
	*pending = UNSEEN;
	if (fate == TAKEN)
		return TC_ACT_STOLEN;
	if (fate == UNSEEN && control->fail_closed)
		return TC_ACT_SHOT;
	return bpf_redirect(skb->ifindex == control->links[0] ? control->links[1] : control->links[0], 0);
}
