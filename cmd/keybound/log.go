package main

import (
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// logFlags say what goes to standard error, and how.
type logFlags struct {
	LogLevel  zapcore.Level `group:"Log" default:"info" placeholder:"LEVEL" help:"debug, info (default), warn or error."`
	LogFormat string        `group:"Log" enum:"auto,json,text" default:"auto" placeholder:"FORMAT" help:"json, text, or auto (default): text on a terminal, else JSON."`
}

func (f logFlags) logger() *zap.Logger {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if f.LogFormat == "text" || f.LogFormat != "json" && term.IsTerminal(int(os.Stderr.Fd())) {
		config.EncodeTime, config.EncodeLevel = zapcore.TimeEncoderOfLayout("15:04:05"), zapcore.CapitalLevelEncoder
		config.ConsoleSeparator = "  "
		encoder = zapcore.NewConsoleEncoder(config)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), f.LogLevel))
}
