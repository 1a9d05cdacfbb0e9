ActiveRecord::Schema.verbose = false
ActiveRecord::Schema.define do
  create_table(:authors) { _1.string :name }
  create_table :posts do |table|
    table.references :author
    table.string :title
    table.text :body
    table.timestamps
  end
  create_table :comments do |table|
    table.references :post, :author
    table.text :body
    table.timestamps
  end
  create_table :pages do |table|
    table.string :slug, index: true
    table.text :body
  end
end

text = "A profile says where the time goes, and a good one says why. "
Author.insert_all((1..5).map { { name: "Author #{_1}" } })
Post.insert_all((1..25).map { { author_id: (_1 % 5) + 1, title: "Post #{_1}", body: text * 8 } })
Comment.insert_all((1..100).map { { post_id: (_1 % 25) + 1, author_id: (_1 % 5) + 1, body: text } })
Page.insert_all(%w[about contact terms].map { { slug: _1, body: text * 20 } })
