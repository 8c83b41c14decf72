-- Uses each feature of the language server through Neovim's own commands, and writes what it saw to $OUT/seen.json.
local seen = {}

local function wait_for(what, condition)
  assert(vim.wait(60000, condition, 20), "waited in vain for " .. what)
end

-- Puts the cursor on the first byte of this text.
local function go_to(text)
  assert(vim.fn.search("\\V" .. text, "cw") > 0, "there is no " .. text)
end

local function floating_window()
  for _, window in ipairs(vim.api.nvim_list_wins()) do
    if vim.api.nvim_win_get_config(window).relative ~= "" then
      return window
    end
  end
end

local function use()
  vim.cmd("edit WORKFLOW.md")
  wait_for("a diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
  local found = vim.diagnostic.get(0)[1]
  seen.message = found.message
  seen.underlined = vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col)

  go_to("titel")
  vim.ui.select = function(actions, _, choose) choose(actions[1], 1) end
  vim.lsp.buf.code_action()
  wait_for("the fix", function() return #vim.diagnostic.get(0) == 0 end)
  seen.fixed = vim.fn.getline(".")

  go_to("labels")
  local row, byte = unpack(vim.api.nvim_win_get_cursor(0))
  local _, character = vim.str_utfindex(vim.fn.getline("."), byte)
  local params = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = row - 1, character = character } }
  for _, reply in pairs(vim.lsp.buf_request_sync(0, "textDocument/completion", params, 60000)) do
    for _, item in ipairs(reply.result) do
      if item.label == "description" then
        vim.lsp.util.apply_text_edits({ item.textEdit }, vim.api.nvim_get_current_buf(), "utf-16")
      end
    end
  end
  seen.completed = vim.fn.getline(row)

  go_to("title")
  vim.lsp.buf.hover()
  wait_for("a hover", function() return floating_window() ~= nil end)
  seen.hover = table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(floating_window()), 0, -1, true), "\n")
  vim.api.nvim_win_close(floating_window(), true)

  go_to("writer")
  vim.lsp.buf.definition()
  wait_for("a definition", function() return vim.fn.expand("%:t") == "agents.toml" end)
  seen.defined = vim.fn.getline(".")
end

local ok, failure = pcall(use)
seen.failure = not ok and failure or nil
vim.fn.writefile({ vim.fn.json_encode(seen) }, vim.env.OUT .. "/seen.json")
vim.cmd("qall!")
