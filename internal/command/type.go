package command

import "strings"

var types = [TypeCount]struct{ name, sizeCommand string }{
	AnyType:    {name: "any"},
	String:     {name: "string"},
	Hash:       {"hash", "HLEN"},
	List:       {"list", "LLEN"},
	Set:        {"set", "SCARD"},
	ZSet:       {"zset", "ZCARD"},
	Stream:     {"stream", "XLEN"},
	Array:      {"array", "ARCOUNT"},
	VectorSet:  {"vectorset", "VCARD"},
	JSON:       {name: "ReJSON-RL"},
	Bloom:      {name: "MBbloom--"},
	Cuckoo:     {name: "MBbloomCF"},
	CountMin:   {name: "CMSk-TYPE"},
	TopK:       {name: "TopK-TYPE"},
	TDigest:    {name: "TDIS-TYPE"},
	TimeSeries: {name: "TSDB-TYPE"},
}

// String is the name that TYPE answers, or "any".
func (t Type) String() string { return types[t].name }

// SizeCommand is the command that counts a key's elements. It is "" for a type
// that has no elements, such as a string.
func (t Type) SizeCommand() string { return types[t].sizeCommand }

// ParseType returns the type that TYPE calls name, in any case, or AnyType.
func ParseType(name string) Type {
	for t := range types {
		if strings.EqualFold(types[t].name, name) {
			return Type(t)
		}
	}
	return AnyType
}

// Types lists every type but AnyType.
func Types() []Type {
	all := make([]Type, 0, len(types)-1)
	for t := String; int(t) < len(types); t++ {
		all = append(all, t)
	}
	return all
}
