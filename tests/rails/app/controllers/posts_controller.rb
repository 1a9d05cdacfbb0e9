class PostsController < ApplicationController
  # The page asks for each post's comments by itself: an N+1 query. The JSON loads them at once.
  def index
    @posts = Post.includes(:author).order(:id)
    respond_to do |format|
      format.html
      format.json { render json: @posts.includes(:comments).as_json(include: %i[author comments]) }
    end
  end

  def show
    @post = Post.includes(comments: :author).find(params[:id])
  end
end
