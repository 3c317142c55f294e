package command

var hashRows = []Spec{
	change("HDEL", -3, firstKey, hdel).with(EmptiesHash),
	read("HEXISTS", 3, firstKey),
	change("HEXPIRE", -6, firstKey, hexpireGrammar.expires(seconds, fieldsTTL)),
	change("HEXPIREAT", -6, firstKey, hexpireGrammar.expires(unixSeconds, fieldsTTL)),
	read("HEXPIRETIME", -5, firstKey),
	read("HGET", 3, firstKey),
	read("HGETALL", 2, firstKey),
	change("HGETDEL", -5, firstKey, does(shrink(Hash, Untold))),
	change("HGETEX", -5, firstKey, hgetexGrammar.getsAndExpires(fieldsTTL)),
	grow("HINCRBY", 4, firstKey, ifInteger(3, does(write(Hash, Always).member(2)))).replies(FieldCounter),
	grow("HINCRBYFLOAT", 4, firstKey, ifFloat(3, does(write(Hash, Always).member(2)))),
	read("HKEYS", 2, firstKey),
	read("HLEN", 2, firstKey),
	read("HMGET", -3, firstKey),
	grow("HMSET", -4, firstKey, hset(Always)).with(ClearsFieldTTLs),
	change("HPERSIST", -5, firstKey, does(Effect{Op: Persist, Type: Hash, Applied: Untold, Key: 1}.ofFields())),
	change("HPEXPIRE", -6, firstKey, hexpireGrammar.expires(millis, fieldsTTL)),
	change("HPEXPIREAT", -6, firstKey, hexpireGrammar.expires(unixMillis, fieldsTTL)),
	read("HPEXPIRETIME", -5, firstKey),
	read("HPTTL", -5, firstKey),
	read("HRANDFIELD", -2, firstKey),
	read("HSCAN", -3, firstKey),
	grow("HSET", -4, firstKey, hset(Always)).with(ClearsFieldTTLs),
	grow("HSETEX", -6, firstKey, hsetex),
	grow("HSETNX", 4, firstKey, hset(Positive)).with(ClearsFieldTTLs),
	read("HSTRLEN", 3, firstKey),
	read("HTTL", -5, firstKey),
	read("HVALS", 2, firstKey),
}

// fieldsTTL is a change to the TTLs of fields, which answers for each field.
var fieldsTTL = Effect{Type: Hash, Applied: Untold}.ofFields()

var (
	hexpireGrammar = grammar{known: optNX | optXX | optGT | optLT | optFields, fieldWords: 1}
	hgetexGrammar  = grammar{known: optExpiry | optPersist | optFields, fieldWords: 1}
	hsetexGrammar  = grammar{
		known:      optNX | optXX | optFieldsNX | optFieldsXX | optExpiry | optKeepTTL | optFields,
		fieldWords: 2,
	}
)

func hdel(dst []Effect, args [][]byte) []Effect {
	e := shrink(Hash, Positive)
	e.Members = span(2, len(args), 1)
	return append(dst, e)
}

// setFields writes the given fields, each of which has its value behind it.
func setFields(fields Span, applied Test) Effect {
	values := span(int(fields.First), int(fields.Limit), 1)
	return Effect{Op: Write, Type: Hash, Applied: applied, Key: 1, Adds: fields.Len(), Values: values, Members: fields}
}

func hset(applied Test) parser {
	return func(dst []Effect, args [][]byte) []Effect {
		if len(args)%2 != 0 {
			return dst
		}
		e := setFields(span(2, len(args), 2), applied)
		e.Sure = applied == Always
		return append(dst, e)
	}
}

func hsetex(dst []Effect, args [][]byte) []Effect {
	var o options
	if !o.read(hsetexGrammar, args, 2) {
		return dst
	}
	e := setFields(o.fields, Positive)
	e.Fields, e.Expiry = o.expiry.Word > 0, o.expiry
	if o.has(optFieldsXX) {
		e.Adds, e.Members = 0, Span{}
	}
	// Servers differ on the order of options and on the latest expiry, so only
	// the documented order with an everyday expiry is sure to be accepted.
	const farExpiry = 1 << 35
	optionWords := int(o.fields.First) - 4
	e.Sure = int(o.fields.Limit) == len(args) && o.expiry.Value < farExpiry &&
		(optionWords == 0 || optionWords == 1 && o.has(optKeepTTL) || optionWords == 2 && e.Fields)
	return append(dst, e)
}
