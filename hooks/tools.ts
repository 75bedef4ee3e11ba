// Triggers on the client's own shell tools.
import type { EngineInterface, On, ToolInfo } from 'claude-code'
import { ask, askInSandbox, HAS_TOOL, VERSION } from './executable.ts'

export type Described = { lesson: string; tool: Omit<ToolInfo, 'mcp'> }

const SHELL_TOOL = /^(Bash|PowerShell)$/
// An `&` that is no part of `&&`, `2>&1` or `&>`.
const DETACHES = /[^&>|]&(?![&>])/

let hasAskedForLogs = false

// The client's schema has no `triggers`, and it shows `description` as the task's name.
async function withoutTriggers($: EngineInterface, call: Record<string, unknown>): Promise<Record<string, unknown>> {
  const { triggers, ...rest } = call
  const fields = { tool_use_id: call.tool_use_id, tool_input: call }
  const { description } = await ask<{ description: string }>($, 'put-triggers-aside', fields)
  if (description !== undefined) return { ...rest, description }
  if (!('triggers' in call)) return call
  return { ...rest, description: `${call.description ?? ''} triggers=${JSON.stringify(triggers ?? [])}`.trim() }
}

// The hooks follow the file to which a command sends its output, and they run outside the sandbox.
async function checkRedirect($: EngineInterface, call: Record<string, unknown>): Promise<void> {
  const fields = { tool_use_id: call.tool_use_id, tool_input: call }
  const seen = await askInSandbox($, 'see-redirect', fields)
  if (seen !== undefined) await ask($, 'compare-redirect', { ...fields, tool_response: { seen } })
}

// A policy can drop the tool that we add, and then the check is rejected. A deny rule hides it from the model.
async function noteWhetherToolIsOffered($: EngineInterface): Promise<void> {
  const verdict = await $.tool.check({ tool: 'WatchOutput', input: {} }).catch(() => undefined)
  const isOffered = HAS_TOOL === '1' && verdict !== undefined && verdict.decision !== 'deny'
  await $.env.set('TRIPLINE_MODULE_HAS_TOOL', isOffered ? '1' : '0')
}

// A framework's log is followed only if a Read of it would be allowed unasked, under both its paths.
async function noteReadableLogs($: EngineInterface): Promise<void> {
  const { logs = [] } = await ask<{ logs: { named: string; real: string }[] }>($, 'name-logs')
  const mayRead = async (file_path: string): Promise<boolean> =>
    (await $.tool.check({ tool: 'Read', input: { file_path } }).catch(() => undefined))?.decision === 'allow'
  const readable: string[] = []
  for (const { named, real } of logs) {
    if ((await mayRead(named)) && (await mayRead(real))) readable.push(real)
  }
  await $.env.set('TRIPLINE_READABLE_LOGS', JSON.stringify(readable))
  hasAskedForLogs = true
}

export function registerTools(on: On): void {
  // Tells the command hooks that this session has the module. `/clear` changes the session's id, so it is
  // said at each prompt. No `classic.*` hook may do this: managed settings skip them.
  on('prompt.submit', async ($, e, next) => {
    // A wake must be quick, so it goes by what the last prompt found.
    if (!hasAskedForLogs || e.origin.kind !== 'task-notification') await noteReadableLogs($)
    await $.env.set('TRIPLINE_MODULE', await $.session.id())
    await $.env.set('TRIPLINE_MODULE_VERSION', VERSION)
    return next(e)
  })

  on('tool.describe', { tool: SHELL_TOOL }, async ($, e, next) => {
    const described = await next(e)
    await noteWhetherToolIsOffered($)
    // In Code Mode, or with background tasks off, the tool lacks the parameter that the lesson is about.
    if (!described.description.includes('run_in_background')) return described
    const { lesson } = await ask<Described>($, 'describe')
    if (!lesson || described.description.includes(lesson)) return described
    return { ...described, description: `${described.description}\n\n${lesson}` }
  })

  on('tool.call', { tool: SHELL_TOOL }, async ($, e, next) => {
    const call: Record<string, unknown> = e
    const command = String(call.command)
    if (command.includes('>') && (call.run_in_background || DETACHES.test(command))) await checkRedirect($, call)
    if (!('triggers' in call) && !/triggers/i.test(String(call.description))) return next(e)
    return next((await withoutTriggers($, call)) as typeof e)
  })
}
