apiVersion: v2
name: topdownd
description: Top-down analysis of every pod's CPU pipeline slots, on every node
version: 0.1.0
appVersion: 0.1.0
