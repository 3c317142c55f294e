package command

var scriptRows = []Spec{
	change("EVAL", -3, scriptKeys, declared).with(NoScript | RunsScript),
	change("EVALSHA", -3, scriptKeys, declared).with(NoScript | RunsScript),
	read("EVALSHA_RO", -3, scriptKeys).with(NoScript),
	read("EVAL_RO", -3, scriptKeys).with(NoScript),
	change("FCALL", -3, scriptKeys, declared).with(NoScript | RunsScript),
	read("FCALL_RO", -3, scriptKeys).with(NoScript),
	own("FUNCTION", -2),
	control("FUNCTION DELETE", 3).with(Writes).spread(AllSame),
	control("FUNCTION DUMP", 2),
	control("FUNCTION FLUSH", -2).with(Writes).spread(AllSame),
	own("FUNCTION HELP", 2),
	control("FUNCTION KILL", 2).spread(AllAny),
	control("FUNCTION LIST", -2),
	control("FUNCTION LOAD", -3).with(Writes | DenyOOM).spread(AllSame),
	control("FUNCTION RESTORE", -3).with(Writes | DenyOOM).spread(AllSame),
	control("FUNCTION STATS", 2),
	own("SCRIPT", -2),
	control("SCRIPT DEBUG", -3).role(Pin),
	control("SCRIPT EXISTS", -3).spread(AllAnd),
	control("SCRIPT FLUSH", -2).spread(AllSame),
	own("SCRIPT HELP", 2),
	control("SCRIPT KILL", 2).spread(AllAny),
	control("SCRIPT LOAD", 3).spread(AllSame),
	control("SCRIPT SHOW", 3),
}

var (
	scriptKeys = countedKeys(2)
	declared   = each(scriptKeys, Effect{Op: Script})
)
