# Stops where Claude Code would run the agent on another model, and still call it a Fable review.

plain() { printf %s "$1" | tr -d '[:space:]' | tr '[:upper:]' '[:lower:]'; }
refuse() {
    echo "$1 would put another model in Fable's place. Unset it, and restart." >&2
    exit 1
}

# With this on, every agent gets CLAUDE_CODE_SUBAGENT_MODEL, or else the session's model.
case "$(plain "$CLAUDE_CODE_SUBAGENT_MODEL_FORCE")" in
    1 | true | yes | on)
        case "$(plain "$CLAUDE_CODE_SUBAGENT_MODEL")" in
            *claude-fable*) exit 0 ;;
            fable*) ;;
            *) refuse CLAUDE_CODE_SUBAGENT_MODEL_FORCE ;;
        esac
        ;;
esac

# A cloud's id for Fable need not hold that word, so only another family's name counts.
case "$(plain "$ANTHROPIC_DEFAULT_FABLE_MODEL")" in
    *haiku* | *sonnet* | *opus*) refuse ANTHROPIC_DEFAULT_FABLE_MODEL ;;
esac
