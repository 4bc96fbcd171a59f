"""The MCP servers, over stdio."""

from askllm.frontends.mcp import sdk

sdk.load()  # before any module here imports it whole
