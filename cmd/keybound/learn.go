package main

type learnCmd struct{}
